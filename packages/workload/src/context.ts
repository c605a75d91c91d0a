import { drbdResources, type DrbdResource } from '@site-recovery/api';
import type { Cache, Program } from '@site-recovery/kube';

/** What placement and the guards both read. */
export interface WorkloadContext {
  program: Program;
  /** Keyed by `namespace/name`, which is the VM's. Indexed by `node` and `namespace`. */
  resources: Cache<DrbdResource>;
}

export async function createContext(program: Program): Promise<WorkloadContext> {
  const resources = program.cache(drbdResources, {
    indexes: { node: ({ status }) => status?.placement?.node, namespace: ({ metadata }) => metadata.namespace },
  });
  await resources.synced;
  return { program, resources };
}
