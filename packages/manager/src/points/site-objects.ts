// Making, locking and deleting what a point has on its site.
import { ANNOTATIONS, API_GROUP, LABELS, labelValue } from '@site-recovery/api';
import {
  ignoreAlreadyExists,
  ignoreNotFound,
  persistentVolumeClaims,
  secrets,
  type KubeObject,
  type PersistentVolumeClaim,
  type Resource,
  type Stored,
} from '@site-recovery/kube';
import { volumeGroupSnapshots, volumeSnapshots, type VolumeSnapshot } from '@site-recovery/kubevirt';
import type { Definition } from '../capture/definition.ts';
import { deleteDataWith, snapshotOf, unlabelClaims } from '../capture/snapshots.ts';
import { groupSnapshotVersion, readStorage, type Storage } from '../capture/storage.ts';
import { inTurn } from '../sites/in-turn.ts';
import { pointLabels, readDefinition, snapshotIn, snapshotsIn, type Entry } from './entries.ts';

export const groupSnapshotLabel = (point: string): string => `point.${API_GROUP}/${labelValue(point)}`;

export const singleSnapshotsOf = (
  storage: Storage,
  { vm, disks, point }: Entry,
  definition: Definition,
): VolumeSnapshot[] =>
  definition.disks.map(({ claim }, index) =>
    snapshotOf(storage, claim, {
      namespace: vm.namespace,
      name: disks[index]?.snapshot ?? '',
      labels: pointLabels(point),
    }),
  );

export const readClaims = ({
  site,
  vm: { namespace },
  disks,
}: Entry): Promise<(Stored<PersistentVolumeClaim> | undefined)[]> =>
  Promise.all(disks.map(({ claim: name }) => site.client.get(persistentVolumeClaims, { namespace, name })));

/** For disks that nothing writes to, which are of one instant whenever each is captured. It can be repeated. */
export async function snapshotAtRest(entry: Entry): Promise<void> {
  if (entry.disks.every(({ claim }) => snapshotIn(entry, claim))) return;
  const [storage, definition] = await Promise.all([readStorage(entry.site), readDefinition(entry)]);
  for (const snapshot of singleSnapshotsOf(storage, entry, definition))
    await entry.site.client.create(volumeSnapshots, snapshot).catch(ignoreAlreadyExists);
}

async function groupSnapshotOf({
  site,
  vm,
  disks,
  isGroupSnapshot,
}: Entry): Promise<[Resource<unknown>, KubeObject][]> {
  const version = isGroupSnapshot && (await groupSnapshotVersion(site));
  const metadata = { namespace: vm.namespace, name: disks[0]?.snapshot ?? '' };
  return version ? [[volumeGroupSnapshots(version), { metadata }]] : [];
}

/** The entry comes last, so its lock shows that of the snapshots. */
export async function lockEntry(entry: Entry, until: string): Promise<void> {
  const { site, secret, point } = entry;
  const labels = { [LABELS.locked]: 'true', [LABELS.recoveryPoint]: labelValue(point) };
  const lock = { metadata: { labels, annotations: { [ANNOTATIONS.lockedUntil]: until } } };
  for (const [resource, { metadata }] of await groupSnapshotOf(entry))
    await site.client.patch(resource, metadata, lock).catch(ignoreNotFound);
  for (const snapshot of snapshotsIn(entry))
    if (snapshot) await site.client.patch(volumeSnapshots, snapshot.metadata, lock);
  await site.client.patch(secrets, secret, lock);
}

/** It asks the site rather than a cache, so that no snapshot is missed whose creation went unanswered. */
async function removeEntry(entry: Entry): Promise<void> {
  const { site, vm, disks, secret } = entry;
  for (const [resource, { metadata }] of await groupSnapshotOf(entry)) await site.client.delete(resource, metadata);
  for (const { snapshot: name } of entry.isGroupSnapshot ? [] : disks) {
    const snapshot = await site.client.get(volumeSnapshots, { namespace: vm.namespace, name });
    if (!snapshot) continue;
    await deleteDataWith(site, snapshot);
    await site.client.delete(volumeSnapshots, snapshot.metadata);
  }
  await site.client.delete(secrets, secret, { preconditions: { uid: secret.uid } });
}

export async function removeEntries(entries: Entry[]): Promise<void> {
  const grouped = entries.find(({ isGroupSnapshot }) => isGroupSnapshot);
  if (grouped) await unlabelClaims(grouped.site, groupSnapshotLabel(grouped.point));
  await inTurn(entries, removeEntry);
}
