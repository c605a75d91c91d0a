// A lost link gives every copy on the node something to report at once. Requests for grants must get through first.
import type { ReplicaReport } from '@site-recovery/api';
import { jsonEqual } from '@site-recovery/kube';

const PROMPT_REPORTS = 5;
const WAIT_MS_PER_COPY = 100;
const LONGEST_WAIT_MS = 10_000;

function apartFromTheLink(report: ReplicaReport): unknown {
  const { connection, inSync, frozen, wantsGrant, seq, offer, echo, mayBeAhead, confirmed, volumes, ...rest } = report;
  return {
    ...rest,
    // A failover is judged by the replica's.
    confirmed: report.role === 'Primary' ? undefined : confirmed,
    volumes: volumes.map(({ peerDisk, replication, outOfSyncBytes, ...volume }) => volume),
  };
}

/** Whether a report says no more than that the peer has gone, or that the VM writes again without it. */
export function isOnlyNews(old: ReplicaReport | undefined, report: ReplicaReport): boolean {
  if (!(old?.inSync || old?.frozen) || report.connection === 'Connected' || report.wantsGrant) return false;
  return jsonEqual(apartFromTheLink(old), apartFromTheLink(report));
}

/** Lets the first few such reports go at once, and holds the rest for about as long as the node's VMs take to thaw. */
export class NewsQueue {
  private readonly dueAt = new Map<string, number>();
  private burst = { endsAt: -Infinity, reports: 0 };

  waitMs(copy: string, copiesOnNode: number, now: number): number {
    const dueAt = this.dueAt.get(copy) ?? this.join(copiesOnNode, now);
    this.dueAt.set(copy, dueAt);
    return Math.max(0, dueAt - now);
  }

  leave(copy: string): void {
    this.dueAt.delete(copy);
  }

  private join(copiesOnNode: number, now: number): number {
    if (now >= this.burst.endsAt)
      this.burst = { endsAt: now + Math.min(WAIT_MS_PER_COPY * copiesOnNode, LONGEST_WAIT_MS), reports: 0 };
    return ++this.burst.reports <= PROMPT_REPORTS ? now : this.burst.endsAt;
  }
}
