// Acts on arbitration's verdict, and leaves it on the claims, so that it outlives the DRBDResource.
import { LABELS, redundancyNotes, type DrbdVolume } from '@site-recovery/api';
import { redundancyNoteFor } from '@site-recovery/arbitration';
import { keyOf, persistentVolumeClaims, type PersistentVolumeClaim } from '@site-recovery/kube';
import { handingBack, virtualMachines } from '@site-recovery/kubevirt';
import type { Site } from '../../sites/site.ts';
import type { Catalogs } from '../catalog.ts';
import { dataClaimsOn, isCopy } from '../claims/claims.ts';
import { volumesOn } from '../disks/volumes.ts';
import { deleteResource } from '../disks/write-resource.ts';
import { vmNameOf, type Facts } from '../facts.ts';
import { groundsOn } from './removal.ts';

export type Warn = (reason: string, message: string) => void;

const KEPT = { [LABELS.kept]: 'true' };

function announceKept({ name }: Site, claims: PersistentVolumeClaim[], warn: Warn): void {
  const names = claims.map(keyOf).join(', ');
  warn('ReplicaKept', `These claims on ${name} may hold writes that exist nowhere else, so they are kept: ${names}.`);
}

export async function keepClaims(site: Site, claims: PersistentVolumeClaim[], warn: Warn): Promise<void> {
  for (const { metadata } of claims)
    await site.client.patch(persistentVolumeClaims, metadata, handingBack(metadata, KEPT));
  announceKept(site, claims, warn);
}

/** The active claims are no longer watched, and may have been deleted since they were vouched for. */
async function hasLostActiveClaim({ active, replica, request }: Facts, { client }: Site): Promise<boolean> {
  const { namespace } = vmNameOf(request);
  const isLost = async ({ backingClaim: name }: DrbdVolume): Promise<boolean> => {
    const claim = active.abandoned ? undefined : await client.get(persistentVolumeClaims, { namespace, name });
    return !claim || claim.metadata.deletionTimestamp !== undefined;
  };
  const disks = volumesOn(replica).filter(({ attach, persistentState }) => attach && !persistentState);
  return (await Promise.all(disks.map(isLost))).includes(true);
}

/** One disk that must be kept keeps the whole VM, since it boots only from all of them. */
export async function dropReplica(facts: Facts, catalogs: Catalogs, warn: Warn): Promise<void> {
  const { active, replica, assessment } = facts;
  const { site } = catalogs[replica.site];
  const noteOn = (claim: string): ReturnType<typeof redundancyNoteFor> =>
    redundancyNoteFor(claim, groundsOn(facts, replica), assessment.redundantClaims);
  const isProven = volumesOn(replica).every(({ backingClaim }) => noteOn(backingClaim));
  const claims = dataClaimsOn(replica);
  if (isProven && !(await hasLostActiveClaim(facts, catalogs[active.site].site))) {
    for (const { metadata } of claims.filter(isCopy)) {
      const note = noteOn(metadata.name);
      const annotations = note && { [redundancyNotes.key]: redundancyNotes.write(note) };
      await site.client.patch(persistentVolumeClaims, metadata, { metadata: { annotations } });
    }
  } else {
    const notOurs = { [LABELS.copy]: null };
    for (const { metadata } of claims)
      await site.client.patch(persistentVolumeClaims, metadata, { metadata: { labels: { ...notOurs, ...KEPT } } });
    announceKept(site, claims, warn);
    if (replica.vm) await site.client.patch(virtualMachines, replica.vm.metadata, { metadata: { labels: notOurs } });
  }
  if (replica.resource) await deleteResource(site, replica.resource);
}
