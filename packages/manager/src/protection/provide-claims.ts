// Makes our claims on a site, in a namespace that may have to be made first.
import { LABELS } from '@site-recovery/api';
import { isAlreadyExists, persistentVolumeClaims, type PersistentVolumeClaim } from '@site-recovery/kube';
import { disownFields } from '../sites/field-ownership.ts';
import type { Catalog, Catalogs } from './catalog.ts';
import { fitClaim, type WantedClaim } from './claims/claims.ts';
import { portabilityIn, type Facts } from './facts.ts';
import { routine, type Wait } from './plan.ts';
import { metadataOfCopy } from './standby/shared-metadata.ts';
import { provideNamespace } from './standby/surroundings.ts';
import { keepClaims, type Warn } from './claims/keep.ts';
import { examineTakenClaim } from './claims/taken-claim.ts';

async function shaped(facts: Facts, wanted: WantedClaim, from: Catalog, to: Catalog): Promise<PersistentVolumeClaim> {
  const { claim, source } = wanted;
  if (!source) return claim;
  const offers = await Promise.all([from.offerOf(source), to.offerOf(claim)]);
  const { labels, annotations } = metadataOfCopy({ labels: source.metadata.labels }, portabilityIn(facts));
  const metadata = {
    ...claim.metadata,
    labels: { ...labels, ...claim.metadata.labels },
    annotations: { ...annotations, ...claim.metadata.annotations },
  };
  return { ...fitClaim(wanted, ...offers), metadata };
}

export async function provideClaims(
  facts: Facts,
  { catalogs, warn }: { catalogs: Catalogs; warn: Warn },
  to: Catalog,
  claims: WantedClaim[],
): Promise<Wait[]> {
  const { client } = to.site;
  await provideNamespace(facts, catalogs);
  const waits: Wait[] = [];
  for (const wanted of claims) {
    const { labels = {} } = wanted.claim.metadata;
    try {
      const claim = await shaped(facts, wanted, catalogs[facts.active.site], to);
      await disownFields(client, persistentVolumeClaims, await client.create(persistentVolumeClaims, claim));
    } catch (error) {
      if (!isAlreadyExists(error)) throw error;
      const existing = await client.get(persistentVolumeClaims, wanted.claim.metadata);
      // Any claim of that name will do for an excluded disk, such as the one that another VM has just been given.
      const willDo = wanted.isExcluded && !existing?.metadata.deletionTimestamp;
      const isOwn = existing?.metadata.labels?.[LABELS.protected] === labels[LABELS.protected];
      if (isOwn) continue;
      if (!existing || willDo) {
        // No watch tells of a claim that is not ours.
        waits.push(routine('Provisioning', `Claim ${wanted.claim.metadata.name} has just come or gone.`, true));
        continue;
      }
      const { problem, mustBeKept } = await examineTakenClaim(to.site, existing, facts.assessment.record);
      if (mustBeKept) await keepClaims(to.site, [existing], warn);
      waits.push({ ...problem, poll: true });
    }
  }
  return waits;
}
