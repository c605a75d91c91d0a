// Claims that may hold unique writes are handed to the user, and never deleted.
import { LABELS } from '@site-recovery/api';
import { keyOf, persistentVolumeClaims, type PersistentVolumeClaim } from '@site-recovery/kube';
import { handingBack } from '@site-recovery/kubevirt';
import type { Site } from '../../sites/site.ts';

export type Warn = (reason: string, message: string) => void;

export const KEPT = { [LABELS.keptReplica]: 'true' };

export function announceKept({ name }: Site, claims: PersistentVolumeClaim[], warn: Warn): void {
  const names = claims.map(keyOf).join(', ');
  warn('ReplicaKept', `These claims on ${name} may hold writes that exist nowhere else, so they are kept: ${names}.`);
}

export async function keepClaims(
  site: Site,
  claims: PersistentVolumeClaim[],
  warn: Warn,
  labels?: Record<string, string>,
): Promise<void> {
  for (const { metadata } of claims)
    await site.client.patch(persistentVolumeClaims, metadata, handingBack(metadata, { ...KEPT, ...labels }));
  announceKept(site, claims, warn);
}
