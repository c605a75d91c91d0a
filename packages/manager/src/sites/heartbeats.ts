import { AGENT_SILENT_AFTER_SECONDS, nodeReportOf } from '@site-recovery/api';
import { Heartbeats, type Cache, type Lease } from '@site-recovery/kube';

const NO_AGENT = 'no agent is ready';

/** Those of a site's agents, by node. */
export class AgentHeartbeats extends Heartbeats {
  /** Why the site's nodes cannot use one another's disks, as a clause. */
  obstacleToSharing: string | undefined;

  constructor(leases: Cache<Lease>) {
    super(leases, AGENT_SILENT_AFTER_SECONDS);
    this.obstacleToSharing = this.findObstacleToSharing();
    this.onChange(() => (this.obstacleToSharing = this.findObstacleToSharing()));
  }

  private findObstacleToSharing(): string | undefined {
    const reports = this.leases
      .list()
      .filter(({ spec }) => this.isLive(spec?.holderIdentity))
      .map((lease) => ({ node: lease.spec?.holderIdentity, ...nodeReportOf(lease) }))
      .filter(({ drbdVersion }) => drbdVersion);
    const unable = reports.find(({ sharesDisks }) => !sharesDisks);
    if (!unable) return reports.length > 0 ? undefined : NO_AGENT;
    const cause = unable.sharingProblem ?? 'its agent is of an earlier release';
    return `node ${unable.node} cannot share disks with other nodes (${cause})`;
  }
}
