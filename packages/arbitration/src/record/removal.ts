// Taking disks out of protection: the question to the active site, and its answer.
import {
  isBootable,
  peerOf,
  WHOLE_DISK_STATES,
  withGrant,
  type ArbitrationRecord,
  type DrbdVolume,
} from '@site-recovery/api';
import { jsonEqual } from '@site-recovery/kube/merge-patch';
import type { Verdict } from './requests.ts';
import { badVolumesIn, hasBadDisk, isPresent } from './unique-writes.ts';
import { hasNoCopy, disksOf, reportIn, trustedRecord, type CopyView, type View } from './view.ts';

type Removal = NonNullable<ArbitrationRecord['removal']>;

/** The disks to ask about, by their backing claims. */
export type RemovalRequest = Pick<Removal, 'claims' | 'endsProtection'>;

const withRemoval = (record: ArbitrationRecord, removal: Removal | undefined): ArbitrationRecord => ({
  ...record,
  seq: record.seq + 1,
  removal,
});

const lists = ({ spec }: CopyView, claim: string): boolean =>
  spec?.volumes.some(({ backingClaim }) => backingClaim === claim) === true;

/** The agent reads DRBD after it reads the record, so a report of this seq is newer than the VM's last write. */
function asking(view: View, record: ArbitrationRecord, { claims, endsProtection }: RemovalRequest): ArbitrationRecord {
  const { current = [], alreadyLeft = [] } = record.removal ?? {};
  const [active, replica] = [view.copies[record.active], view.copies[peerOf(record.active)]];
  const left = [...alreadyLeft, ...current].filter(
    (claim) => isPresent(active) && !lists(active, claim) && (!replica.reachable || lists(replica, claim)),
  );
  const seq = record.seq + 1;
  return withRemoval(record, { claims, endsProtection, seq, alreadyLeft: left.length > 0 ? left : undefined });
}

export const asksAbout = ({ removal }: ArbitrationRecord, { claims, endsProtection }: RemovalRequest): boolean =>
  !!removal && jsonEqual([removal.claims, removal.endsProtection], [claims, endsProtection]);

/** Call it once the VM has let go of these disks, and with nothing if it has taken one of them back. */
export function askRemoval(view: View, wanted: RemovalRequest | undefined): Verdict {
  const record = trustedRecord(view);
  if (!record || (wanted ? asksAbout(record, wanted) : !record.removal)) return {};
  return { next: wanted ? asking(view, record, wanted) : withRemoval(record, undefined) };
}

function isCurrentHere(record: ArbitrationRecord, active: CopyView, { number, attach, seed }: DrbdVolume): boolean {
  const report = reportIn(record, active);
  if (!attach) return true;
  if (!report || report.diskFailed) return false;
  const disk = report.volumes.find((volume) => volume.number === number)?.disk ?? '';
  return seed === true || (report.promotedEpoch === record.epoch && WHOLE_DISK_STATES.includes(disk));
}

/** The active disks are bad in DRBD's eyes, and yet no failover would bring the VM to better ones. */
export function hasNoBetterCopy(view: View, record: ArbitrationRecord): boolean {
  const [active, replica] = [view.copies[record.active], view.copies[peerOf(record.active)]];
  const report = reportIn(record, active);
  const lacksOnlyMetadata =
    report?.problem?.reason === 'MetadataLost' && report.promotedEpoch === record.epoch && !report.diskFailed;
  const disks = disksOf(replica);
  // A failed disk's replica may be whole while another disk is still syncing, and then it has the later writes.
  const bad = badVolumesIn(report);
  const isNoBetter = ({ number }: { number: number }): boolean =>
    disks.some((theirs) => theirs.number === number && theirs.disk === 'Inconsistent');
  // Its sync may have ended since an earlier report, and the VM have written to it alone.
  const isHeardSince = replica.live && (replica.report?.seq ?? 0) >= (record.removal?.seq ?? 0);
  const isHalfSynced =
    isHeardSince && bad.length > 0 && bad.every(isNoBetter) && !isBootable(disks, replica.report?.wholeVolumes);
  return hasBadDisk(active) && (lacksOnlyMetadata || isHalfSynced || hasNoCopy(replica));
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

/** A site notes the answer on a volume as it takes that out of the placement. */
const hasReleased = ({ placement, spec }: CopyView): boolean =>
  !placement || !spec || placement.volumes.length <= spec.volumes.length;

export function answerRemoval(record: ArbitrationRecord, view: View): ArbitrationRecord | false {
  const { removal } = record;
  if (!removal) return false;
  if (!removal.current) {
    if (removal.endsProtection && hasNoBetterCopy(view, record))
      return withRemoval(record, { ...removal, current: [], asIs: true });
    const current = currentClaims(view, record, removal);
    return current !== undefined && withRemoval(record, { ...removal, current });
  }
  const active = view.copies[record.active];
  const has = (copy: CopyView): boolean => removal.claims.some((claim) => lists(copy, claim));
  const isSpoiled = (volume: DrbdVolume): boolean =>
    removal.current?.includes(volume.backingClaim) === true && !isCurrentHere(record, active, volume);
  if (active.live && isPresent(active) && active.spec?.volumes.some(isSpoiled)) return asking(view, record, removal);
  // A copy that is being deleted can be asked nothing more.
  if (active.isDeleting && active.lastReport?.diskFailed && removal.current.length > 0)
    return withRemoval(record, { ...removal, current: [] });
  const isOver =
    !removal.endsProtection &&
    Object.values(view.copies).every((copy) => copy.reachable && !has(copy)) &&
    hasReleased(active);
  return isOver && withRemoval(record, undefined);
}

/** With its DRBDResource goes the only note of any grant that a site gave itself, and the VM may run on without DRBD. */
export function noteActiveCopy(record: ArbitrationRecord, view: View): ArbitrationRecord | false {
  const active = view.copies[record.active];
  if (!active.reachable || active.abandoned || isPresent(active) !== (record.activeCopyGone === true)) return false;
  if (record.activeCopyGone) return { ...withGrant(record, view.now), activeCopyGone: undefined };
  return { ...record, seq: record.seq + 1, activeCopyGone: true };
}
