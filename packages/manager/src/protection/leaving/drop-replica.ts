// Acts on arbitration's verdict, and leaves it on the claims, so that it outlives the DRBDResource.
import { isCopy, LABELS, redundancyNotes } from '@site-recovery/api';
import { endedAsActive, type Disposable } from '@site-recovery/arbitration';
import {
  matchesNodeSelectorTerms,
  persistentVolumeClaims,
  persistentVolumes,
  type PersistentVolumeClaim,
} from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import type { Site } from '../../sites/site.ts';
import type { Catalogs } from '../catalog.ts';
import { dataClaimsOn } from '../claims/claims.ts';
import { disposeOf } from '../claims/dispose.ts';
import { announceKept, keepClaims, KEPT, type Warn } from '../claims/keep.ts';
import { isStateClaim, volumesOn } from '../disks/volumes.ts';
import { deleteResource } from '../disks/write-resource.ts';
import { vmNameOf, type Facts } from '../facts.ts';
import { noteOnReplica } from '../claims/removal.ts';

export async function noteRedundant(facts: Facts, site: Site, claims: PersistentVolumeClaim[]): Promise<void> {
  for (const { metadata } of claims) {
    const note = noteOnReplica(facts, metadata.name);
    const annotations = { [redundancyNotes.key]: note ? redundancyNotes.write(note) : null };
    await site.client.patch(persistentVolumeClaims, metadata, { metadata: { annotations } });
  }
}

/** The active disks are no longer watched. Since they were vouched for, one may have been replaced or lost its node. */
async function hasLostActiveDisk(facts: Facts, catalogs: Catalogs, claims: string[]): Promise<boolean> {
  const { active, assessment, request } = facts;
  const { site, nodes } = catalogs[active.site];
  const { namespace, name: vmName } = vmNameOf(request);
  const isEnding = request.metadata.deletionTimestamp !== undefined;
  const isLost = async (name: string): Promise<boolean> => {
    const claim = active.abandoned ? undefined : await site.client.get(persistentVolumeClaims, { namespace, name });
    const volumeName = claim?.metadata.deletionTimestamp ? undefined : claim?.spec?.volumeName;
    const volume = volumeName ? await site.client.get(persistentVolumes, { name: volumeName }) : undefined;
    // A disk that leaves a VM is its user's to delete, and its volume may not have been given back yet.
    if (!volume) return isEnding;
    if (isEnding && !endedAsActive(volume.metadata, assessment.record)) return true;
    const terms = volume.spec?.nodeAffinity?.required?.nodeSelectorTerms;
    return terms !== undefined && !nodes.list().some((node) => matchesNodeSelectorTerms(node, terms));
  };
  const disks = claims.filter((name) => !isStateClaim(vmName, name));
  return (await Promise.all(disks.map(isLost))).includes(true);
}

/** Letting go of a replica can take long, so the last look at the active disks comes just before its claims go. */
export async function deleteClaims(
  facts: Facts,
  { catalogs, warn }: { catalogs: Catalogs; warn: Warn },
  site: Site,
  claims: Disposable<PersistentVolumeClaim>[],
): Promise<void> {
  const replicas = claims.filter(({ metadata }) => redundancyNotes.read(metadata)?.seq !== undefined);
  const names = replicas.map(({ metadata }) => metadata.name);
  if (await hasLostActiveDisk(facts, catalogs, names)) return keepClaims(site, replicas, warn);
  for (const claim of claims) await disposeOf(facts, site, claim);
}

/** One disk that must be kept keeps the whole VM, since it boots only from all of them. */
export async function dropReplica(facts: Facts, catalogs: Catalogs, warn: Warn): Promise<void> {
  const { replica } = facts;
  const { site } = catalogs[replica.site];
  const replicated = volumesOn(replica).flatMap(({ attach, backingClaim }) => (attach ? backingClaim : []));
  const claims = dataClaimsOn(replica);
  if (
    replicated.every((name) => noteOnReplica(facts, name)) &&
    !(await hasLostActiveDisk(facts, catalogs, replicated))
  ) {
    await noteRedundant(facts, site, claims.filter(isCopy));
  } else {
    const notOurs = { [LABELS.copy]: null };
    for (const { metadata } of claims)
      await site.client.patch(persistentVolumeClaims, metadata, { metadata: { labels: { ...notOurs, ...KEPT } } });
    announceKept(site, claims, warn);
    if (replica.vm) await site.client.patch(virtualMachines, replica.vm.metadata, { metadata: { labels: notOurs } });
  }
  if (replica.resource) await deleteResource(site, replica.resource);
}
