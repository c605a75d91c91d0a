import { derivedName } from '@site-recovery/api';
import {
  ignoreAlreadyExists,
  ownerReference,
  persistentVolumeClaims,
  timestamp,
  type Cache,
} from '@site-recovery/kube';
import {
  GROUP_SNAPSHOT_API,
  volumeGroupSnapshots,
  volumeSnapshots,
  type VolumeGroupSnapshot,
} from '@site-recovery/kubevirt';
import type { ClusterView } from '../cluster-view.ts';
import type { Manifest } from '../manifest.ts';
import { STORAGE_DRIVER } from '../options.ts';
import { boundVolume } from '../pods/scheduler.ts';
import { crdOfOutline } from '../third-party-crds.ts';
import type { Snapshotter } from './snapshotter.ts';

const VERSION = 'v1beta2';
const api = `${GROUP_SNAPSHOT_API}/${VERSION}`;
const groupSnapshots = volumeGroupSnapshots(VERSION);

export const GROUP_SNAPSHOT_CRDS = [
  crdOfOutline({ api, kind: 'VolumeGroupSnapshot', hasStatus: true }),
  crdOfOutline({ api, kind: 'VolumeGroupSnapshotClass', plural: 'volumegroupsnapshotclasses', clusterScoped: true }),
];

/** No site has it until a scenario applies it. */
export const GROUP_SNAPSHOT_CLASS: Manifest = {
  apiVersion: api,
  kind: 'VolumeGroupSnapshotClass',
  metadata: { name: 'standard' },
  driver: STORAGE_DRIVER,
  deletionPolicy: 'Delete',
};

/** Captures the claims that a VolumeGroupSnapshot selects at one instant, and gives it a VolumeSnapshot for each. */
export class GroupSnapshotter {
  private readonly groups: Cache<VolumeGroupSnapshot>;

  constructor(
    private readonly view: ClusterView,
    private readonly snapshotter: Snapshotter,
  ) {
    this.groups = view.cache(groupSnapshots);
    view.controller('group-snapshots', (key) => this.sync(key)).watch(this.groups);
  }

  private async sync(key: string): Promise<void> {
    const { view } = this;
    const group = this.groups.get(key);
    if (!group || group.status?.readyToUse) return;
    const { namespace, uid } = group.metadata;
    const labelSelector = group.spec.source.selector.matchLabels;
    const claims = await view.client.list(persistentVolumeClaims, { namespace, labelSelector });
    const members = claims.map((claim) => ({
      namespace,
      name: derivedName('snapshot', uid, claim.metadata.name),
      claim: claim.metadata.name,
      volume: boundVolume(view, claim)?.spec?.csi?.volumeHandle ?? '',
    }));
    await this.snapshotter.cutTogether(members);
    for (const { name, claim } of members) {
      const metadata = { namespace, name, ownerReferences: [ownerReference(groupSnapshots, group)] };
      const spec = { source: { persistentVolumeClaimName: claim } };
      await view.client.create(volumeSnapshots, { metadata, spec }).catch(ignoreAlreadyExists);
    }
    await view.client.updateStatus(groupSnapshots, group, { readyToUse: true, creationTime: timestamp() });
  }
}
