import type { Problem } from '@site-recovery/api';
import type { DrbdState } from '@site-recovery/arbitration';

const STALLED_AFTER_SECONDS = 15;

/** DRBD sends no event as a sync advances, so one that runs has to be polled. */
export const isSyncing = (drbd: DrbdState | undefined): boolean =>
  drbd?.volumes.some(
    ({ replication, disk, peerDisk, outOfSyncBytes }) =>
      replication !== 'Off' &&
      (replication !== 'Established' || (outOfSyncBytes > 0 && disk === 'UpToDate' && peerDisk === 'UpToDate')),
  ) ?? false;

/** Notices a sync that has stopped advancing. */
export class SyncWatch {
  private last?: { remainingBytes: number; at: number };

  problemOf(drbd: DrbdState | undefined, now: number): Problem | undefined {
    if (!drbd || !isSyncing(drbd)) return (this.last = undefined);
    const remainingBytes = drbd.volumes.reduce((sum, { outOfSyncBytes }) => sum + outOfSyncBytes, 0);
    if (remainingBytes !== this.last?.remainingBytes) this.last = { remainingBytes, at: now };
    if (now - this.last.at < STALLED_AFTER_SECONDS * 1000) return undefined;
    return {
      reason: 'SyncStalled',
      message: `The sync has sent nothing for over ${STALLED_AFTER_SECONDS} s, with ${remainingBytes} bytes to go. Check the replication link's MTU and bandwidth, and both sites' storage.`,
    };
  }
}
