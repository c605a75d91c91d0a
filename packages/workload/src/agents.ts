import { AGENT_SILENT_AFTER_SECONDS, nodeReportOf } from '@site-recovery/api';
import { Heartbeats, type Cache, type Lease } from '@site-recovery/kube';

/** For each node that has ever had an agent, whether that one could take in a VM or its copy from another node now. */
export type NodeFitness = ReadonlyMap<string, boolean>;

export class Agents extends Heartbeats {
  fitness: NodeFitness;

  constructor(leases: Cache<Lease>) {
    super(leases, AGENT_SILENT_AFTER_SECONDS);
    this.fitness = this.survey();
    this.onChange(() => (this.fitness = this.survey()));
  }

  private survey(): NodeFitness {
    return new Map(
      this.leases.list().flatMap((lease) => {
        const node = lease.spec?.holderIdentity;
        const { drbdVersion, sharesDisks } = nodeReportOf(lease);
        return node ? [[node, this.isLive(node) && !!drbdVersion && !!sharesDisks] as const] : [];
      }),
    );
  }
}
