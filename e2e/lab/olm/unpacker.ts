// Stands in for the pod of OLM's unpack Job, which copies a bundle image's manifests into a ConfigMap.
import { Cache, configMaps, Controller, createLogger, pods, type KubeClient } from '@site-recovery/kube';
import type { Manifest } from '../manifest.ts';
import { isFinished } from '../pods/pod-status.ts';
import type { Release } from './release.ts';

export const CATALOG_NAMESPACE = 'openshift-marketplace';

const CONFIG_MAP_LABEL = 'operatorframework.io/bundle-unpack-ref';

/** With this admission plugin, the namespace below keeps its pods from the lab's kubelet, which has no `opm`. */
export const UNPACKER_FLAGS = ['--enable-admission-plugins=PodNodeSelector'];

export const CATALOG_NAMESPACE_MANIFEST: Manifest = {
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: {
    name: CATALOG_NAMESPACE,
    annotations: { 'scheduler.alpha.kubernetes.io/node-selector': 'kubernetes.io/hostname=unpacker' },
  },
};

/** `published` is by bundle image. Resolves when the signal has aborted. */
export async function runUnpacker(
  client: KubeClient,
  published: ReadonlyMap<string, Release>,
  signal: AbortSignal,
): Promise<void> {
  const log = createLogger('unpacker');
  const unpacking = new Cache(client, pods, { log, namespace: CATALOG_NAMESPACE, labelSelector: CONFIG_MAP_LABEL });
  const reconcile = async (key: string): Promise<void> => {
    const pod = unpacking.get(key);
    if (!pod || isFinished(pod)) return;
    const release = pod.spec?.initContainers?.map(({ image = '' }) => published.get(image)).find(Boolean);
    if (!release) throw new Error(`pod ${key} pulls no bundle that was published`);
    const configMap = { namespace: CATALOG_NAMESPACE, name: pod.metadata.labels?.[CONFIG_MAP_LABEL] ?? '' };
    await client.patch(configMaps, configMap, { data: release.manifests });
    await client.patch(pods, pod.metadata, { status: { phase: 'Succeeded' } }, { subresource: 'status' });
  };
  const controller = new Controller({ name: 'unpacker', log, reconcile }).watch(unpacking);
  await Promise.all([unpacking.run(signal), controller.run(signal)]);
}
