import type { KubeClient, Resource, Stored } from '@site-recovery/kube';

/** Any Kubernetes object, as it is written in a file. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string } & Record<string, unknown>;
  [field: string]: unknown;
}

type Discovery = { resources: { name: string; kind: string; namespaced: boolean }[] };

const discovered = new Map<string, Resource<Manifest>>();

/** Asks the API server how a kind is addressed. */
export async function resourceOf(
  client: KubeClient,
  { apiVersion, kind }: Pick<Manifest, 'apiVersion' | 'kind'>,
): Promise<Resource<Manifest>> {
  const known = discovered.get(`${apiVersion}/${kind}`);
  if (known) return known;
  const [version = '', group = ''] = apiVersion.split('/').reverse();
  const { resources } = await client.request<Discovery>('GET', `${group ? '/apis' : '/api'}/${apiVersion}`);
  const found = resources.find((resource) => resource.kind === kind && !resource.name.includes('/'));
  if (!found) throw new Error(`${apiVersion} has no kind ${kind}`);
  const resource = { group, version, kind, plural: found.name, namespaced: found.namespaced };
  discovered.set(`${apiVersion}/${kind}`, resource);
  return resource;
}

/** Applies objects of any kind, server-side and in order. */
export async function applyAll(client: KubeClient, objects: readonly object[]): Promise<Stored<Manifest>[]> {
  const stored: Stored<Manifest>[] = [];
  for (const object of objects as Manifest[]) stored.push(await client.apply(await resourceOf(client, object), object));
  return stored;
}
