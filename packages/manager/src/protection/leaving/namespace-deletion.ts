// Kubernetes looks at a terminating namespace again after half its pods' longest grace period, which for a holder is
// weeks, or when the namespace changes. So it is changed once a copy has left it.
import { ANNOTATIONS } from '@site-recovery/api';
import { Controller, ignoreNotFound, namespaces, type Program } from '@site-recovery/kube';
import type { Catalog } from '../catalog.ts';

export function hastenNamespaceDeletion(program: Program, catalog: Catalog): void {
  const { site } = catalog;
  async function reconcile(name: string): Promise<void> {
    const namespace = await catalog.find(catalog.namespaces, { name });
    if (!namespace?.metadata.deletionTimestamp) return;
    const annotations = { [ANNOTATIONS.copyReleasedAt]: new Date().toISOString() };
    await site.client.patch(namespaces, { name }, { metadata: { annotations } }).catch(ignoreNotFound);
  }
  const controller = new Controller({ name: `namespaces-${site.id}`, log: program.log, reconcile });
  site.resources.onChange((resource, old) => !resource && old && controller.add(old.metadata.namespace));
  program.run(controller);
}
