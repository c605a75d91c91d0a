// No disk leaves its DRBDResource before arbitration has said whether its replica is redundant, and no replica leaves
// its own before that answer has been acted on.
import { isCopy, redundancyNotes, type DrbdVolume, type RedundancyNote } from '@site-recovery/api';
import {
  asksAbout,
  disposable,
  hasBadDisk,
  redundancyNoteFor,
  type Disposable,
  type Grounds,
  type RemovalRequest,
} from '@site-recovery/arbitration';
import { jsonEqual, type PersistentVolumeClaim } from '@site-recovery/kube';
import { plainDisksOf, type VirtualMachine } from '@site-recovery/kubevirt';
import { claimNamed, type Facts, type Side } from '../facts.ts';
import { routine, type Plan, type Wait } from '../plan.ts';
import { inventoryOf, volumesOn } from '../disks/volumes.ts';

const isBeingDeleted = (claim: PersistentVolumeClaim | undefined): boolean =>
  !claim || !!claim.metadata.deletionTimestamp;

export const hasBadDiskOn = ({ resource, report }: Side): boolean =>
  hasBadDisk({ spec: resource?.spec, report, lastReport: resource?.status?.replica });

/** A disk that is excluded stays in the VM, on its own claim, which lacks what was written since the disk failed. */
export function wouldRollBack(facts: Facts, vm: VirtualMachine): Wait | undefined {
  const { active, replica } = facts;
  const staying = plainDisksOf(vm).map(({ claim }) => claim);
  const volume = inventoryOf(facts, vm).dropped.find(
    ({ attach, backingClaim }) => attach && staying.includes(backingClaim),
  );
  if (!volume || !hasBadDiskOn(active) || replica.abandoned) return undefined;
  const message = `The disks on ${active.name} are not current, so disk ${volume.disk} cannot go back to its own claim. Repair them, or fail over to ${replica.name} with mode unplanned.`;
  return { reason: 'DiskFailed', message };
}

/** Undefined once these volumes may go. With no sound record there is no answer to be had, and so the replica is kept. */
export function awaitVerdict(
  { assessment: { record }, active }: Facts,
  volumes: DrbdVolume[],
  endsProtection?: true,
): Plan {
  if (!record || record.unverified || !volumes.some(({ attach }) => attach)) return undefined;
  const claims = volumes
    .map(({ backingClaim }) => backingClaim)
    .filter((name) => !isBeingDeleted(claimNamed(active, name)));
  const wanted: RemovalRequest = { claims, endsProtection };
  if (!asksAbout(record, wanted)) return { do: 'askRemoval', site: active.site, wanted };
  if (record.removal?.current) return undefined;
  const node = active.resource?.status?.placement?.node;
  if (!node)
    return routine('Releasing', `The copy on ${active.name} is changing nodes. Its DRBDResource says how that goes.`);
  const agent = `The agent on ${active.name}, node ${node},`;
  const advice = active.isHeard ? '' : ' It is silent: if that node is off for good, fail over with mode unplanned.';
  return routine('Releasing', `${agent} has yet to confirm that its disks have every write.${advice}`);
}

/** An answer says nothing of what the VM writes to a disk that it has taken back. */
export function withdrawRemoval(facts: Facts): Plan {
  const { vm, site } = facts.active;
  const claims = facts.assessment.record?.removal?.claims ?? [];
  if (!vm || claims.length === 0) return undefined;
  const { kept, added, dropped } = inventoryOf(facts, vm);
  const wanted = [...kept.map(({ backingClaim }) => backingClaim), ...added.map(({ claim }) => claim)];
  return wanted.some((claim) => claims.includes(claim) && !dropped.some(({ backingClaim }) => backingClaim === claim))
    ? { do: 'askRemoval', site, wanted: undefined }
    : undefined;
}

export const noteOnReplica = (facts: Facts, claim: string): RedundancyNote | undefined =>
  redundancyNoteFor(claim, groundsOn(facts, facts.replica), facts.assessment.redundantClaims);

/** Acts on the verdict for volumes that leave the replica. A claim that has been handed back is never deleted, or synced over. */
export function settleLeaving(facts: Facts, staying: DrbdVolume[]): Plan {
  const { replica } = facts;
  const leaving = volumesOn(replica)
    .filter(
      ({ number, backingClaim }) =>
        !staying.some((volume) => volume.number === number && volume.backingClaim === backingClaim),
    )
    .flatMap(({ backingClaim }) => claimNamed(replica, backingClaim) ?? []);
  const unproven = leaving.filter(({ metadata }) => !noteOnReplica(facts, metadata.name));
  if (unproven.length > 0) return { do: 'keepClaims', site: replica.site, claims: unproven };
  const unnoted = leaving.filter(
    (claim) =>
      isCopy(claim) &&
      !isBeingDeleted(claim) &&
      !jsonEqual(redundancyNotes.read(claim.metadata), noteOnReplica(facts, claim.metadata.name)),
  );
  return unnoted.length > 0 ? { do: 'noteRedundant', site: replica.site, claims: unnoted } : undefined;
}

export const groundsOn = ({ assessment, request }: Facts, { resource }: Side): Grounds => ({
  record: assessment.record,
  volumes: resource?.spec.volumes,
  wasProtected: request.status?.protectedAt !== undefined,
});

export function discardBlankClaim(facts: Facts, side: Side, blank: PersistentVolumeClaim): Plan {
  const claim = disposable(blank, groundsOn(facts, side));
  return claim && { do: 'discardBlankClaim', site: side.site, claim };
}

/** Hands back the user's claims. Those that are `ours` are deleted if arbitration allows it, and are kept if not. */
export function releaseClaims(
  facts: Facts,
  side: Side,
  claims: PersistentVolumeClaim[],
  isOurs: (claim: PersistentVolumeClaim) => boolean,
  judge: (claim: PersistentVolumeClaim, grounds: Grounds) => Disposable<PersistentVolumeClaim> | undefined = disposable,
): Plan {
  const { site } = side;
  const [ours, grounds] = [claims.filter(isOurs), groundsOn(facts, side)];
  const unproven = ours.filter((claim) => !judge(claim, grounds));
  if (unproven.length > 0) return { do: 'keepClaims', site, claims: unproven };
  if (claims.length === 0) return undefined;
  const remove = ours.flatMap((claim) => judge(claim, grounds) ?? []);
  return { do: 'releaseClaims', site, remove, keep: claims.filter((claim) => !isOurs(claim)) };
}
