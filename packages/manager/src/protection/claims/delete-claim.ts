// The only place that deletes a claim which can hold a VM's data. Its argument can only come from arbitration.
import { LABELS, vmId } from '@site-recovery/api';
import type { Disposable } from '@site-recovery/arbitration';
import { keyOf, persistentVolumeClaims, type ObjectName, type PersistentVolumeClaim } from '@site-recovery/kube';
import { dataVolumes, type VirtualMachine } from '@site-recovery/kubevirt';
import type { Site } from '../../sites/site.ts';
import type { Facts } from '../facts.ts';
import { isCopy } from './claims.ts';

/** CDI would make the claim again. */
async function deleteOurDataVolume({ client }: Site, claim: ObjectName): Promise<void> {
  const dataVolume = await client.get(dataVolumes, claim);
  if (dataVolume && isCopy(dataVolume))
    await client.delete(dataVolumes, claim, { preconditions: { uid: dataVolume.metadata.uid } });
}

export async function deleteClaim(site: Site, { metadata }: Disposable<PersistentVolumeClaim>): Promise<void> {
  const { uid, resourceVersion, ownerReferences } = metadata;
  if (ownerReferences?.some(({ kind }) => kind === dataVolumes.kind)) await deleteOurDataVolume(site, metadata);
  await site.client.delete(persistentVolumeClaims, metadata, { preconditions: { uid, resourceVersion } });
}

/** Deletes a copy, unless another protected VM has it as an excluded disk: then it becomes that VM's to delete. */
export async function disposeOf(
  { request }: Facts,
  site: Site,
  claim: Disposable<PersistentVolumeClaim>,
): Promise<void> {
  const { client, vms } = site;
  const heirs = (): VirtualMachine[] =>
    vms
      .byIndex('claim', keyOf(claim))
      .filter(({ metadata }) => metadata.name !== request.spec.virtualMachine.name && !metadata.deletionTimestamp);
  let { metadata } = claim;
  for (let [heir] = heirs(); heir; [heir] = heirs()) {
    const id = vmId(heir.metadata);
    if (metadata.labels?.[LABELS.protected] === id) return;
    // An heir that was unprotected during this write has not seen it, so the heirs are looked up again.
    const change = { resourceVersion: metadata.resourceVersion, labels: { [LABELS.protected]: id } };
    ({ metadata } = await client.patch(persistentVolumeClaims, metadata, { metadata: change }));
  }
  await deleteClaim(site, { ...claim, metadata });
}
