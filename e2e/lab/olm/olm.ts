import { setMaxListeners } from 'node:events';
import { readdirSync } from 'node:fs';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { customResourceDefinitions, type KubeClient } from '@site-recovery/kube';
import { Child } from '../child.ts';
import type { Layout } from '../layout.ts';
import { applyAll, resourceOf } from '../manifest.ts';
import { crdOfOutline, thirdPartyCrds } from '../third-party-crds.ts';
import { waitFor } from '../wait-for.ts';
import { serveCatalog } from './catalog-server.ts';
import { OLM_KINDS, olmConfigs } from './kinds.ts';
import { olmFolder } from './programs.ts';
import type { Release } from './release.ts';
import { CATALOG_NAMESPACE, CATALOG_NAMESPACE_MANIFEST, runUnpacker } from './unpacker.ts';

// An empty name turns off the reports to OpenShift's ClusterOperator.
const FLAGS = {
  olm: ['--writeStatusName=', '--writePackageServerStatusName='],
  catalog: ['--writeStatusName=', `--namespace=${CATALOG_NAMESPACE}`, '--set-workload-user-id=true'],
};

/** Those that LAB_CRDS gave the cluster stay. The rest come from OLM's folder, or else are outlines. */
async function installCrds(client: KubeClient, folder: string): Promise<void> {
  const hasCrds = readdirSync(folder).some((file) => /\.(json|ya?ml)$/.test(file));
  const supplied = hasCrds ? thirdPartyCrds('manager', folder) : [];
  for (const { group, version, kind, namespaced } of OLM_KINDS) {
    const apiVersion = `${group}/${version}`;
    const outline = crdOfOutline({ api: apiVersion, kind, clusterScoped: !namespaced, hasStatus: true });
    const { name } = outline.metadata;
    if (!(await client.get(customResourceDefinitions, { name })))
      await applyAll(client, [supplied.find(({ metadata }) => metadata.name === name) ?? outline]);
    await waitFor(`${kind} to be served`, () => resourceOf(client, { apiVersion, kind }));
  }
}

/** OLM's real `olm` and `catalog` on the lab's manager cluster, whose API server needs UNPACKER_FLAGS. */
export class Olm {
  private readonly published = new Map<string, Release>();
  private readonly stopping = new AbortController();
  private programs: Child[] = [];
  private unpacker?: Promise<void>;

  async start(client: KubeClient, layout: Layout): Promise<void> {
    if (Object.values(networkInterfaces()).some((addresses) => addresses?.some(({ internal }) => !internal)))
      throw new Error("OLM's programs listen on every address. Start them with: npm run test:olm");
    const folder = olmFolder();
    await installCrds(client, folder);
    await applyAll(client, [CATALOG_NAMESPACE_MANIFEST]);
    await client.create(olmConfigs, { metadata: { name: 'cluster' } });
    setMaxListeners(0, this.stopping.signal);
    this.unpacker = runUnpacker(client, this.published, this.stopping.signal);
    const env = { KUBECONFIG: layout.kubeconfig('manager') };
    this.programs = Object.entries(FLAGS).map(
      ([name, flags]) => new Child(join(folder, name), flags, layout.log(name), env),
    );
  }

  /** Stands in for pushing the release's images. Resolves to the address of its catalog. */
  publish(release: Release): Promise<string> {
    this.published.set(release.catalog[2].image, release);
    return serveCatalog(release, this.stopping.signal);
  }

  /** Settles as `work` does, unless one of OLM's programs ends first. */
  whileRunning<T>(work: Promise<T>): Promise<T> {
    return Promise.race([work, ...this.programs.map((program) => program.whileRunning(work))]);
  }

  async stop(): Promise<void> {
    await Promise.all(this.programs.map((program) => program.kill()));
    this.stopping.abort();
    await this.unpacker;
  }
}
