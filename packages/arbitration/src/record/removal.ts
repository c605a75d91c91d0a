// Taking disks out of protection: the question to the active site, and its answer.
import { peerOf, WHOLE_DISK_STATES, withGrant, type ArbitrationRecord, type DrbdVolume } from '@site-recovery/api';
import { jsonEqual } from '@site-recovery/kube/merge-patch';
import type { Verdict } from './requests.ts';
import { hasBadDisk, isPresent } from './unique-writes.ts';
import { reportIn, trustedRecord, type CopyView, type View } from './view.ts';

type Removal = NonNullable<ArbitrationRecord['removal']>;

/** The disks to ask about, by their backing claims. */
export type RemovalRequest = Pick<Removal, 'claims' | 'endsProtection'>;

const withRemoval = (record: ArbitrationRecord, removal: Removal | undefined): ArbitrationRecord => ({
  ...record,
  seq: record.seq + 1,
  removal,
});

/** The agent reads DRBD after it reads the record, so a report of this seq is newer than the VM's last write. */
const asking = (record: ArbitrationRecord, { claims, endsProtection }: RemovalRequest): ArbitrationRecord =>
  withRemoval(record, { claims, endsProtection, seq: record.seq + 1 });

export const asksAbout = ({ removal }: ArbitrationRecord, { claims, endsProtection }: RemovalRequest): boolean =>
  !!removal && jsonEqual([removal.claims, removal.endsProtection], [claims, endsProtection]);

/** Call it once the VM has let go of these disks, and with nothing if it has taken one of them back. */
export function askRemoval(view: View, wanted: RemovalRequest | undefined): Verdict {
  const record = trustedRecord(view);
  if (!record || (wanted ? asksAbout(record, wanted) : !record.removal)) return {};
  return { next: wanted ? asking(record, wanted) : withRemoval(record, undefined) };
}

function isCurrentHere(record: ArbitrationRecord, active: CopyView, { number, attach, seed }: DrbdVolume): boolean {
  const report = reportIn(record, active);
  if (!attach) return true;
  if (!report || report.diskFailed) return false;
  const disk = report.volumes.find((volume) => volume.number === number)?.disk ?? '';
  return seed === true || (report.promotedEpoch === record.epoch && WHOLE_DISK_STATES.includes(disk));
}

/** Undefined while the answer may yet come. A copy that no node can take has nobody to vouch for it. */
function currentClaims(view: View, record: ArbitrationRecord, removal: Removal): string[] | undefined {
  const active = view.copies[record.active];
  if (active.abandoned || (active.reachable && !isPresent(active))) return [];
  // Until the protection has ended, a failover still loses nothing.
  if (removal.endsProtection && hasBadDisk(active) && !view.copies[peerOf(record.active)].abandoned) return undefined;
  if (active.reachable && !active.placement) return active.isBeingPlaced ? undefined : [];
  if (!active.live || active.report?.released || (active.report?.seq ?? 0) < removal.seq) return undefined;
  const volumes = active.spec?.volumes.filter(({ backingClaim }) => removal.claims.includes(backingClaim)) ?? [];
  return volumes.filter((volume) => isCurrentHere(record, active, volume)).map(({ backingClaim }) => backingClaim);
}

export function answerRemoval(record: ArbitrationRecord, view: View): ArbitrationRecord | false {
  const { removal } = record;
  if (!removal) return false;
  if (!removal.current) {
    const current = currentClaims(view, record, removal);
    return current !== undefined && withRemoval(record, { ...removal, current });
  }
  const active = view.copies[record.active];
  const has = ({ spec }: CopyView): boolean =>
    !!spec?.volumes.some(({ backingClaim }) => removal.claims.includes(backingClaim));
  const isSpoiled = (volume: DrbdVolume): boolean =>
    removal.current?.includes(volume.backingClaim) === true && !isCurrentHere(record, active, volume);
  if (active.live && isPresent(active) && active.spec?.volumes.some(isSpoiled)) return asking(record, removal);
  const isOver = !removal.endsProtection && Object.values(view.copies).every((copy) => copy.reachable && !has(copy));
  return isOver && withRemoval(record, undefined);
}

/** With its DRBDResource goes the only note of any grant that a site gave itself, and the VM may run on without DRBD. */
export function noteActiveCopy(record: ArbitrationRecord, view: View): ArbitrationRecord | false {
  const active = view.copies[record.active];
  if (!active.reachable || active.abandoned || isPresent(active) !== (record.activeCopyGone === true)) return false;
  if (record.activeCopyGone) return { ...withGrant(record, view.now), activeCopyGone: undefined };
  return { ...record, seq: record.seq + 1, activeCopyGone: true };
}
