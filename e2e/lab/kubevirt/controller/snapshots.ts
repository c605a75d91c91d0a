import {
  ignoreAlreadyExists,
  ignoreNotFound,
  keyOf,
  ownerReference,
  type ObjectMeta,
  type PersistentVolumeClaim,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import { Account } from '../account.ts';
import { claimBehind, kindOf, STATE_LABEL, VMS, type Vm, type VmManifest } from '../objects.ts';
import type { VirtView } from '../virt-view.ts';

export const SNAPSHOT_API = 'snapshot.kubevirt.io/v1beta1';
export const POLL_MS = 200;

export interface Backup {
  volumeName: string;
  volumeSnapshotName: string;
  persistentVolumeClaim: PersistentVolumeClaim;
}

interface Snapshot {
  metadata: ObjectMeta;
  spec: { source: { apiGroup?: string; kind?: string; name: string } };
  status?: { phase?: string; readyToUse?: boolean; virtualMachineSnapshotContentName?: string };
}

interface Content {
  metadata: ObjectMeta;
  spec: { virtualMachineSnapshotName: string; source: { virtualMachine: VmManifest }; volumeBackups?: Backup[] };
}

type VolumeSnapshot = { metadata: ObjectMeta; spec: object; status?: { readyToUse?: boolean } };

export const VM_SNAPSHOTS = kindOf<Snapshot>(SNAPSHOT_API, 'VirtualMachineSnapshot');
export const VM_SNAPSHOT_CONTENTS = kindOf<Content>(SNAPSHOT_API, 'VirtualMachineSnapshotContent');
const VOLUME_SNAPSHOTS = kindOf<VolumeSnapshot>('snapshot.storage.k8s.io/v1', 'VolumeSnapshot');
const SNAPSHOT_CLASSES = {
  ...kindOf<{ driver: string }>('snapshot.storage.k8s.io/v1', 'VolumeSnapshotClass', 'volumesnapshotclasses'),
  namespaced: false,
};

/** Takes VirtualMachineSnapshots. It freezes no guest, and has no deadline. */
export class SnapshotController {
  private readonly account: Account;

  constructor(private readonly virt: VirtView) {
    const { cluster } = virt;
    const snapshots = cluster.cache(VM_SNAPSHOTS);
    this.account = new Account(cluster.client, 'kubevirt-controller');
    cluster.controller('vm-snapshots', (key) => this.sync(snapshots.get(key)).catch(ignoreNotFound)).watch(snapshots);
    snapshots.onChange((snapshot, old) => !snapshot && old && void this.unlock(old).catch(ignoreNotFound));
  }

  private async sync(snapshot: Stored<Snapshot> | undefined): Promise<ReconcileResult> {
    if (!snapshot || snapshot.status?.readyToUse) return undefined;
    const { client } = this.virt.cluster;
    const { namespace, name, uid } = snapshot.metadata;
    const lock = { status: { snapshotInProgress: name } };
    const vm = await this.account.patch(VMS, { namespace, name: snapshot.spec.source.name }, lock, 'status');
    const target = { namespace, name: `vmsnapshot-content-${uid}` };
    const content =
      (await client.get(VM_SNAPSHOT_CONTENTS, target)) ?? (await this.createContent(snapshot, target, vm));
    const readyToUse = !!content && (await this.snapshotVolumes(content));
    if (readyToUse) await this.unlock(snapshot);
    const phase = readyToUse ? 'Succeeded' : 'InProgress';
    const status = { phase, readyToUse, virtualMachineSnapshotContentName: content?.metadata.name };
    await this.account.update(VM_SNAPSHOTS, snapshot, { status }, 'status');
    return { requeueAfterMs: POLL_MS };
  }

  private async unlock({ metadata, spec }: Snapshot): Promise<void> {
    const vm = await this.virt.cluster.client.get(VMS, { ...metadata, name: spec.source.name });
    if (vm?.status?.snapshotInProgress === metadata.name)
      await this.account.patch(VMS, vm.metadata, { status: { snapshotInProgress: null } }, 'status');
  }

  /** A claim that no class can snapshot is left out, with no word. A refusal is tried again. */
  private async createContent(
    snapshot: Stored<Snapshot>,
    target: ObjectMeta,
    vm: Vm,
  ): Promise<Stored<Content> | undefined> {
    const { client, claims, classes } = this.virt.cluster;
    const drivers = (await client.list(SNAPSHOT_CLASSES)).map(({ driver }) => driver);
    const sources = [
      ...(vm.spec.template.spec.volumes ?? []).map((volume) => ({
        volumeName: volume.name,
        name: claimBehind(volume),
      })),
      { volumeName: `${STATE_LABEL}-${vm.metadata.name}`, name: this.virt.stateClaimOf(vm) },
    ];
    const volumeBackups = sources.flatMap(({ volumeName, name = '' }): Backup[] => {
      const claim = claims.get(keyOf({ ...target, name }));
      if (!claim || !drivers.includes(classes.get(claim.spec?.storageClassName ?? '')?.provisioner ?? '')) return [];
      const { namespace, labels, annotations } = claim.metadata;
      const persistentVolumeClaim = { metadata: { namespace, name, labels, annotations }, spec: claim.spec };
      return [
        {
          volumeName,
          volumeSnapshotName: `vmsnapshot-${snapshot.metadata.uid}-volume-${volumeName}`,
          persistentVolumeClaim,
        },
      ];
    });
    const source = { virtualMachine: { metadata: { ...vm.metadata, managedFields: undefined }, spec: vm.spec } };
    const metadata = { ...target, ownerReferences: [ownerReference(VM_SNAPSHOTS, snapshot)] };
    const spec = { virtualMachineSnapshotName: snapshot.metadata.name, source, volumeBackups };
    return this.account.create(VM_SNAPSHOT_CONTENTS, { metadata, spec }).catch(() => undefined);
  }

  /** Resolves to whether all are ready. */
  private async snapshotVolumes(content: Stored<Content>): Promise<boolean> {
    const { namespace } = content.metadata;
    const ownerReferences = [ownerReference(VM_SNAPSHOT_CONTENTS, content)];
    let areReady = true;
    for (const { volumeSnapshotName: name, persistentVolumeClaim } of content.spec.volumeBackups ?? []) {
      const existing = await this.virt.cluster.client.get(VOLUME_SNAPSHOTS, { namespace, name });
      const spec = { source: { persistentVolumeClaimName: persistentVolumeClaim.metadata.name } };
      if (!existing)
        await this.account
          .create(VOLUME_SNAPSHOTS, { metadata: { namespace, name, ownerReferences }, spec })
          .catch(ignoreAlreadyExists);
      areReady &&= existing?.status?.readyToUse === true;
    }
    return areReady;
  }
}
