import { persistentVolumeClaims, type PersistentVolumeClaim } from '@site-recovery/kube';
import { handingBack } from '@site-recovery/kubevirt';
import { disownFields } from '../../sites/field-ownership.ts';
import type { Site } from '../../sites/site.ts';

export async function growClaim({ client }: Site, { metadata }: PersistentVolumeClaim, storage: string): Promise<void> {
  const grown = await client.patch(persistentVolumeClaims, metadata, {
    spec: { resources: { requests: { storage } } },
  });
  await disownFields(client, persistentVolumeClaims, grown);
}

export async function handBack({ client }: Site, { metadata }: PersistentVolumeClaim): Promise<void> {
  await client.patch(persistentVolumeClaims, metadata, handingBack(metadata));
}
