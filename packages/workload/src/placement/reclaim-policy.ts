// A backing volume is kept even if its claim is deleted, for as long as it may be the only current copy.
import { ANNOTATIONS } from '@site-recovery/api';
import { namespaces, persistentVolumeClaims, persistentVolumes, type KubeClient } from '@site-recovery/kube';

export async function retain(client: KubeClient, name: string): Promise<void> {
  const volume = await client.get(persistentVolumes, { name });
  const policy = volume?.spec?.persistentVolumeReclaimPolicy;
  if (!volume || policy === 'Retain') return;
  await client.patch(persistentVolumes, volume.metadata, {
    metadata: { annotations: { [ANNOTATIONS.reclaimPolicy]: policy } },
    spec: { persistentVolumeReclaimPolicy: 'Retain' },
  });
}

/** Gives the claim's volume its own policy back, unless that would delete it along with its claim or namespace. */
export async function stopRetaining(client: KubeClient, target: { namespace: string; name: string }): Promise<void> {
  const [claim, namespace] = await Promise.all([
    client.get(persistentVolumeClaims, target),
    client.get(namespaces, { name: target.namespace }),
  ]);
  const name = claim?.spec?.volumeName;
  if (!name || claim.metadata.deletionTimestamp || namespace?.metadata.deletionTimestamp) return;
  const policy = (await client.get(persistentVolumes, { name }))?.metadata.annotations?.[ANNOTATIONS.reclaimPolicy];
  if (!policy) return;
  await client.patch(
    persistentVolumes,
    { name },
    {
      metadata: { annotations: { [ANNOTATIONS.reclaimPolicy]: null } },
      spec: { persistentVolumeReclaimPolicy: policy },
    },
  );
}
