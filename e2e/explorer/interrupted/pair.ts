import { CLUSTER_IDS, type ArbitrationRecord, type ClusterId } from '@site-recovery/api';
import { assess, nextMirror, revisedRecord, type CopyView, type Verdict, type View } from '@site-recovery/arbitration';
import type { Machines } from '../../lab/machines/machines.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { AgentSite } from './agent-site.ts';
import type { Interrupter } from './interrupter.ts';

/** Two agents, and between them the manager's decisions with no lag. */
export class Pair {
  readonly sites: Record<ClusterId, AgentSite>;
  readonly both: readonly AgentSite[];
  private record?: ArbitrationRecord;
  private readonly heard: Partial<Record<ClusterId, AgentSite['report']>> = {};
  private readonly timeoutMs: number | undefined;

  constructor(machines: Machines, newInterrupter: () => Interrupter, timeoutMs?: number) {
    const siteOf = (id: ClusterId): AgentSite => new AgentSite(id, machines, newInterrupter());
    this.sites = { cluster1: siteOf('cluster1'), cluster2: siteOf('cluster2') };
    this.both = Object.values(this.sites);
    this.timeoutMs = timeoutMs;
  }

  get assessment(): ReturnType<typeof assess> {
    return assess(this.view());
  }

  /** Gives every party turns until the condition holds. */
  async until(description: string, holds: () => unknown): Promise<void> {
    const turn = async (): Promise<{ holds: unknown }> => {
      await Promise.all(this.both.map((site) => site.reconcile()));
      this.arbitrate();
      return Object.assign({ holds: holds() }, { record: this.record, reports: this.both.map(({ report }) => report) });
    };
    await waitFor(description, turn, { until: (seen) => seen.holds, intervalMs: 10, timeoutMs: this.timeoutMs });
  }

  /** Waits until the manager allows the move, and makes it. */
  async move(description: string, decide: (view: View) => Verdict): Promise<void> {
    await this.until(description, () => decide(this.view()).next);
    this.record = decide(this.view()).next;
  }

  private arbitrate(): void {
    this.record = revisedRecord(this.view()) ?? this.record;
    for (const id of CLUSTER_IDS) {
      const site = this.sites[id];
      if (site.reachable) site.spec = { ...site.spec, ...nextMirror(this.view(), id) };
      const isSeeded = (volume: number): boolean => site.report?.wholeVolumes?.includes(volume) ?? false;
      site.editVolumes((volumes) =>
        volumes.map((volume) => (isSeeded(volume.number) ? { ...volume, seed: false } : volume)),
      );
    }
  }

  private view(): View {
    const copyOn = (id: ClusterId): CopyView => {
      const { spec, placement, reachable, report: latest } = this.sites[id];
      if (reachable) this.heard[id] = latest;
      const report = this.heard[id];
      return {
        name: id,
        reachable,
        abandoned: false,
        live: reachable && report !== undefined,
        spec,
        placement,
        report,
      };
    };
    const copies = { cluster1: copyOn('cluster1'), cluster2: copyOn('cluster2') };
    return {
      requestUid: 'request',
      stored: this.record,
      onPeerLoss: 'Arbitrate',
      copies,
      now: new Date().toISOString(),
    };
  }
}
