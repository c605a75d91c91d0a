// A backing volume is kept even if its claim is deleted, for as long as it may be the only current copy.
import { ANNOTATIONS, endings, type DrbdResource, type Ending } from '@site-recovery/api';
import { namespaces, persistentVolumeClaims, persistentVolumes, timestamp, type KubeClient } from '@site-recovery/kube';

export async function retain(client: KubeClient, name: string): Promise<void> {
  const volume = await client.get(persistentVolumes, { name });
  const policy = volume?.spec?.persistentVolumeReclaimPolicy;
  if (!volume || (policy === 'Retain' && !volume.metadata.annotations?.[endings.key])) return;
  await client.patch(persistentVolumes, volume.metadata, {
    metadata: {
      annotations: { ...(policy !== 'Retain' && { [ANNOTATIONS.reclaimPolicy]: policy }), [endings.key]: null },
    },
    spec: { persistentVolumeReclaimPolicy: 'Retain' },
  });
}

function endingOf({ spec: { record, site }, status }: DrbdResource): Ending | undefined {
  return (
    record && {
      lineage: record.lineage,
      epoch: record.epoch,
      role: record.active === site ? 'Active' : 'Replica',
      mayBeAhead: status?.replica?.mayBeAhead,
      at: timestamp(),
    }
  );
}

/**
 * Notes on the claim's volume how its protection ended, which outlives the DRBDResource. The volume gets its own policy
 * back, unless that would delete it along with its claim or namespace.
 */
export async function release(client: KubeClient, resource: DrbdResource, claimName: string): Promise<void> {
  const { namespace: home = '' } = resource.metadata;
  const [claim, namespace] = await Promise.all([
    client.get(persistentVolumeClaims, { namespace: home, name: claimName }),
    client.get(namespaces, { name: home }),
  ]);
  const name = claim?.spec?.volumeName;
  const volume = name ? await client.get(persistentVolumes, { name }) : undefined;
  if (!volume) return;
  const isGoing = claim?.metadata.deletionTimestamp ?? namespace?.metadata.deletionTimestamp;
  const policy = isGoing ? undefined : volume.metadata.annotations?.[ANNOTATIONS.reclaimPolicy];
  const ending = endingOf(resource);
  const annotations = {
    ...(ending && { [endings.key]: endings.write(ending) }),
    ...(policy && { [ANNOTATIONS.reclaimPolicy]: null }),
  };
  await client.patch(persistentVolumes, volume.metadata, {
    metadata: { annotations },
    spec: { persistentVolumeReclaimPolicy: policy },
  });
}
