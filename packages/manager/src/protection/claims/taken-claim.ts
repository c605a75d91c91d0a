// A claim that has a replica's name may be the last copy of some writes, so its user is never simply told to delete it.
import { LABELS, type ArbitrationRecord, type Problem } from '@site-recovery/api';
import { isLeftBehind, mayHoldUniqueWrites } from '@site-recovery/arbitration';
import { persistentVolumes, type PersistentVolumeClaim } from '@site-recovery/kube';
import type { Site } from '../../sites/site.ts';

export interface TakenClaim {
  problem: Problem;
  /** A failover has left it behind, and it is not yet labelled as kept. */
  mustBeKept: boolean;
}

export async function examineTakenClaim(
  site: Site,
  { metadata, spec }: PersistentVolumeClaim,
  record?: ArbitrationRecord,
): Promise<TakenClaim> {
  const volume = spec?.volumeName ? await site.client.get(persistentVolumes, { name: spec.volumeName }) : undefined;
  const marks = volume?.metadata ?? {};
  const isKept = metadata.labels?.[LABELS.keptReplica] !== undefined;
  const advice =
    isKept || mayHoldUniqueWrites(marks)
      ? "It has been a protected VM's disk, and may hold writes that exist nowhere else. Save what you need from it before you delete it. Deleting it can delete the snapshots from before its last resync, so restore from those first."
      : 'Delete it there only if you need nothing on it.';
  const message = `Claim ${metadata.name} already exists on ${site.name}, and is never overwritten. ${advice}`;
  return {
    problem: { reason: 'NameTaken', message },
    mustBeKept: !isKept && !metadata.deletionTimestamp && record !== undefined && isLeftBehind(marks, record),
  };
}
