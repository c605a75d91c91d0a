import { AGENT_LEASE_SELECTOR, drbdResources, SYSTEM_NAMESPACE, type DrbdResource } from '@site-recovery/api';
import { leases, type Cache, type Program } from '@site-recovery/kube';
import { Agents } from './agents.ts';

/** What placement and the guards both read. */
export interface WorkloadContext {
  program: Program;
  /** Keyed by `namespace/name`, which is the VM's. Indexed by `node` and `namespace`. */
  resources: Cache<DrbdResource>;
  agents: Agents;
}

export async function createContext(program: Program): Promise<WorkloadContext> {
  const resources = program.cache(drbdResources, {
    indexes: { node: ({ status }) => status?.placement?.node, namespace: ({ metadata }) => metadata.namespace },
  });
  const agentLeases = program.cache(leases, { namespace: SYSTEM_NAMESPACE, labelSelector: AGENT_LEASE_SELECTOR });
  await Promise.all([resources.synced, agentLeases.synced]);
  const agents = new Agents(agentLeases);
  program.run(agents);
  return { program, resources, agents };
}
