// No disk leaves its DRBDResource before arbitration has said whether its replica is redundant, and no replica leaves
// its own before that answer has been acted on.
import type { DrbdVolume } from '@site-recovery/api';
import { asksAbout, type RemovalRequest } from '../arbitration/removal.ts';
import { isCopy } from './claims.ts';
import { claimNamed, type Facts } from './facts.ts';
import { routine, type Plan } from './plan.ts';
import { inventoryOf, volumesOn } from './volumes.ts';

/** Undefined once these volumes may go. With no sound record there is no answer to be had, and so the replica is kept. */
export function awaitVerdict(
  { standing: { record }, active }: Facts,
  volumes: DrbdVolume[],
  endsProtection?: true,
): Plan {
  if (!record || record.unverified || !volumes.some(({ attach }) => attach)) return undefined;
  const wanted: RemovalRequest = { claims: volumes.map(({ backingClaim }) => backingClaim), endsProtection };
  if (!asksAbout(record, wanted)) return { do: 'askRemoval', site: active.site, wanted };
  if (record.removal?.current) return undefined;
  const agent = `The agent on ${active.name}, node ${active.resource?.status?.placement?.node},`;
  const advice = active.isHeard ? '' : ' It is silent: if that node is off for good, fail over with mode unplanned.';
  return routine('Releasing', `${agent} has yet to confirm that its disks have every write.${advice}`);
}

/** An answer says nothing of what the VM writes to a disk that it has taken back. */
export function withdrawRemoval(facts: Facts): Plan {
  const { vm, site } = facts.active;
  const claims = facts.standing.record?.removal?.claims ?? [];
  if (!vm || claims.length === 0) return undefined;
  const { kept, added } = inventoryOf(facts, vm);
  const wanted = [...kept.map(({ backingClaim }) => backingClaim), ...added.map(({ claim }) => claim)];
  return wanted.some((claim) => claims.includes(claim)) ? { do: 'askRemoval', site, wanted: undefined } : undefined;
}

/** Those of the replica's volumes that may hold writes which exist nowhere else. */
export const unprovenOf = ({ standing }: Facts, volumes: DrbdVolume[]): DrbdVolume[] =>
  volumes.filter(({ attach, backingClaim }) => attach && !standing.redundantClaims.includes(backingClaim));

/** Only a claim that is marked as our copy is ever deleted, so taking the mark off keeps it for good. */
export function keepUnproven(facts: Facts, staying: DrbdVolume[]): Plan {
  const { replica } = facts;
  const leaving = volumesOn(replica).filter(
    ({ number, backingClaim }) =>
      !staying.some((volume) => volume.number === number && volume.backingClaim === backingClaim),
  );
  const claims = unprovenOf(facts, leaving)
    .flatMap(({ backingClaim }) => claimNamed(replica, backingClaim) ?? [])
    .filter(isCopy);
  return claims.length > 0 ? { do: 'keepClaims', site: replica.site, claims } : undefined;
}
