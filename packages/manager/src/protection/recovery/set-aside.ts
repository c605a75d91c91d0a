// Takes a copy off DRBD for a recovery, and keeps what it holds.
import { ANNOTATIONS, isBootable, LABELS, labelValue, vmId, type DrbdResource } from '@site-recovery/api';
import { errorMessage } from '@site-recovery/kube';
import { capturableDefinitionOn } from '../../capture/definition.ts';
import { lastingCauseOf } from '../../capture/failure.ts';
import { matchesItsStandby } from '../../capture/replica.ts';
import { entryOf, writeEntry, type NewEntry } from '../../points/entries.ts';
import { restoreClaims } from '../../points/restored-claims.ts';
import type { Site } from '../../sites/site.ts';
import { deleteResource } from '../disks/write-resource.ts';
import { claimNamed, type Facts } from '../facts.ts';
import { keepClaims } from '../claims/keep.ts';
import type { Tools } from '../perform.ts';
import type { Wait } from '../plan.ts';
import { asWait } from './install.ts';

export const pointBefore = (group: string, recoveryId: string, site: string): string =>
  `${labelValue(group)}-before-${recoveryId}-${site}`;

function canStartFrom(site: Site, { metadata, spec, status }: DrbdResource): boolean {
  const disks = spec.volumes.map(({ number }) => ({
    number,
    disk: status?.replica?.volumes.find((volume) => volume.number === number)?.disk ?? 'Diskless',
  }));
  return (
    matchesItsStandby(site, metadata) &&
    isBootable(
      disks,
      disks.map(({ number }) => number),
    )
  );
}

async function notePoint(site: Site, resource: DrbdResource, about: NewEntry, recoveryId: string): Promise<void> {
  if (entryOf(site, about.point, resource.metadata) || !canStartFrom(site, resource)) return;
  const definition = await capturableDefinitionOn(site, resource.metadata);
  // What VMs share has been changed by the first of them, whose own entry has it as it was.
  const dependencies = definition.dependencies.filter(
    ({ metadata }) => metadata.annotations?.[ANNOTATIONS.recoveredBy] !== recoveryId,
  );
  await writeEntry(site, about, { ...definition, dependencies });
}

export async function setAside(
  facts: Facts,
  { group, warn }: Tools,
  site: Site,
  resource: DrbdResource,
): Promise<Wait[]> {
  const { active, replica, assessment } = facts;
  const recovery = assessment.record?.pointRecovery;
  // The present disks stay in place until the point's are there to replace them.
  const restored = recovery && (await restoreClaims(site, resource.metadata, recovery));
  if (restored && 'reason' in restored) return [asWait(restored)];
  const id = recovery?.id ?? active.resource?.spec.recoveryId ?? `undoing-${resource.spec.recoveryId}`;
  const point = pointBefore(group ?? vmId(resource.metadata), id, site.id);
  const about = { point, group, trigger: 'BeforeRecovery', replacedResource: resource.metadata.uid } as const;
  await notePoint(site, resource, about, id).catch((error: unknown) => {
    if (!lastingCauseOf(error)) throw error;
    warn('PointNotTaken', `The disks on ${site.name} are kept, but not as a recovery point: ${errorMessage(error)}`);
  });
  const side = site.id === active.site ? active : replica;
  const claims = resource.spec.volumes.flatMap(({ backingClaim }) => claimNamed(side, backingClaim) ?? []);
  if (claims.length > 0) await keepClaims(site, claims, warn, { [LABELS.recoveryPoint]: labelValue(point) });
  await deleteResource(site, resource);
  return [];
}
