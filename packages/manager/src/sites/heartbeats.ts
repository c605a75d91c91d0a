import { AGENT_SILENT_AFTER_SECONDS, nodeReportOf } from '@site-recovery/api';
import { jsonEqual, pause, type Cache, type Lease } from '@site-recovery/kube';

const CHECK_INTERVAL_MS = 1000;
const NO_AGENT = 'no agent is ready';

/** Knows which nodes' agents are alive. A renewal counts from when it is seen, so clocks need not agree. */
export class Heartbeats {
  /** Why the site's nodes cannot use one another's disks, as a clause. */
  obstacleToSharing: string | undefined = NO_AGENT;
  private readonly heardAt = new Map<string, number>();
  private readonly listeners: ((node: string) => void)[] = [];

  constructor(private readonly leases: Cache<Lease>) {
    leases.onChange((lease, old) => {
      const { holderIdentity: node, renewTime = '' } = lease?.spec ?? {};
      // At first sight there is only the agent's own clock to go by.
      const heardAt = old ? Date.now() : Math.min(Date.now(), Date.parse(renewTime));
      if (!node || renewTime === old?.spec?.renewTime || !isRecent(heardAt)) return;
      const wasLive = this.isLive(node);
      this.heardAt.set(node, heardAt);
      if (!wasLive || !jsonEqual(lease?.metadata.annotations, old?.metadata.annotations)) this.announce(node);
    });
  }

  isLive(node: string | undefined): boolean {
    return node !== undefined && this.heardAt.has(node);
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

  /** Hears when a node's agent falls silent, is back, or has something new to say of the node. */
  onChange(listener: (node: string) => void): void {
    this.listeners.push(listener);
  }

  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      for (const [node, heardAt] of this.heardAt) {
        if (isRecent(heardAt)) continue;
        this.heardAt.delete(node);
        this.announce(node);
      }
      await pause(CHECK_INTERVAL_MS, signal);
    }
  }

  private announce(node: string): void {
    this.obstacleToSharing = this.findObstacleToSharing();
    for (const listener of this.listeners) listener(node);
  }
}

const isRecent = (heardAt: number): boolean => Date.now() - heardAt < AGENT_SILENT_AFTER_SECONDS * 1000;
