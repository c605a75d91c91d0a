// A replica whose storage has other sectors than its source's is never given to DRBD.
import { sectorSizeMismatch, type DrbdVolume } from '@site-recovery/api';
import type { VirtualMachine } from '@site-recovery/kubevirt';
import { isCopyOfAnotherClass, replicaClaims } from './claims.ts';
import { claimNamed, reportedVolume, type Facts } from '../facts.ts';
import { discardBlankClaim } from './removal.ts';
import type { Plan, Wait } from '../plan.ts';
import { volumesOn } from '../disks/volumes.ts';

const mismatchOf = ({ active, replica }: Facts, { number, disk }: DrbdVolume): Wait | undefined =>
  sectorSizeMismatch(disk, ...[active, replica].map((side) => reportedVolume(side, number)?.sectorBytes));

export const sectorsDiffer = (facts: Facts, volumes: DrbdVolume[]): Wait | undefined =>
  volumes.flatMap((volume) => (volume.attach ? [] : (mismatchOf(facts, volume) ?? [])))[0];

/** Such a claim is still blank, so it is made anew once the user has mapped its class to another. */
export function discardUnfitReplica(facts: Facts, vm: VirtualMachine): Plan {
  const { replica } = facts;
  const unfit = volumesOn(replica).filter((volume) => !volume.attach && mismatchOf(facts, volume));
  for (const { claim: wanted } of replicaClaims(facts, vm)) {
    const claim = claimNamed(replica, wanted.metadata.name);
    const isUnfit = unfit.some(({ backingClaim }) => backingClaim === wanted.metadata.name);
    if (claim && isUnfit && isCopyOfAnotherClass(claim, wanted)) return discardBlankClaim(facts, replica, claim);
  }
  return undefined;
}
