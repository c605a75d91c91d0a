// A backing volume is kept even if its claim is deleted, for as long as it may be the only current copy.
import { ANNOTATIONS, endings, type DrbdResource } from '@site-recovery/api';
import { endingOf } from '@site-recovery/arbitration';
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

/**
 * Notes on a volume how its protection ended, which outlives the DRBDResource. The volume gets its own policy back,
 * unless that would delete it along with its claim or namespace.
 */
export async function releaseVolume(client: KubeClient, resource: DrbdResource, name: string): Promise<void> {
  const { namespace: home = '' } = resource.metadata;
  const volume = await client.get(persistentVolumes, { name });
  const claimName = volume?.spec?.claimRef?.name;
  if (!volume || !claimName) return;
  const [claim, namespace] = await Promise.all([
    client.get(persistentVolumeClaims, { namespace: home, name: claimName }),
    client.get(namespaces, { name: home }),
  ]);
  if (claim?.spec?.volumeName !== name) return;
  const isGoing = claim.metadata.deletionTimestamp ?? namespace?.metadata.deletionTimestamp;
  const policy = isGoing ? undefined : volume.metadata.annotations?.[ANNOTATIONS.reclaimPolicy];
  const ending = endingOf(resource, claimName, timestamp());
  const annotations = {
    ...(ending && { [endings.key]: endings.write(ending) }),
    ...(policy && { [ANNOTATIONS.reclaimPolicy]: null }),
  };
  await client.patch(persistentVolumes, volume.metadata, {
    metadata: { annotations },
    spec: { persistentVolumeReclaimPolicy: policy },
  });
}

export async function releaseClaim(client: KubeClient, resource: DrbdResource, name: string): Promise<void> {
  const claim = await client.get(persistentVolumeClaims, { namespace: resource.metadata.namespace, name });
  if (claim?.spec?.volumeName) await releaseVolume(client, resource, claim.spec.volumeName);
}
