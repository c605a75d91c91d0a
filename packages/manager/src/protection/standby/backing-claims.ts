// What can befall a backing claim while the guards are off, or before they knew of it.
import type { DrbdVolume, Problem } from '@site-recovery/api';
import type { Catalog } from '../catalog.ts';
import { claimNamed, vmNameOf, type Facts, type Side } from '../facts.ts';
import type { Wait } from '../plan.ts';
import { volumesOn } from '../disks/volumes.ts';

export function sharedBackingClaims({ request }: Facts, side: Side, catalog: Catalog): Problem[] {
  const vm = vmNameOf(request);
  return volumesOn(side).flatMap(({ disk, backingClaim }) => {
    const others = catalog.usersOf({ ...vm, name: backingClaim }).filter((name) => name !== vm.name);
    const message = `Claim ${backingClaim}, which holds disk ${disk} on ${side.name}, is also used by VM ${others.join(', ')}, whose writes bypass replication. Take the claim out of that VM. If it has written, protect this one anew.`;
    return others.length > 0 ? [{ reason: 'SharedDisk', message }] : [];
  });
}

export const deletedVolumeOn = (side: Side): DrbdVolume | undefined =>
  volumesOn(side).find(
    ({ attach, backingClaim }) => attach && claimNamed(side, backingClaim)?.metadata.deletionTimestamp,
  );

/** The holder keeps such a claim for as long as the copy stays on its node, so the VM can still be moved off it. */
export function deletedBackingClaim({ active, replica }: Facts, side: Side): Wait | undefined {
  const volume = deletedVolumeOn(side);
  if (!volume) return undefined;
  const advice = side === active ? `Fail over to ${replica.name}, delete this request,` : 'Delete this request,';
  const message = `Claim ${volume.backingClaim}, which holds disk ${volume.disk} on ${side.name}, is being deleted, and goes once DRBD lets go of it. ${advice} and protect the VM anew.`;
  return { reason: 'ClaimDeleted', message, isUnready: true };
}
