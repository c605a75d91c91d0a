import { parseQuantity } from '@site-recovery/api';
import {
  EventRecorder,
  ignoreAlreadyExists,
  keyOf,
  persistentVolumeClaims,
  persistentVolumes,
  type PersistentVolume,
  type PersistentVolumeClaim,
  type ReconcileResult,
  type StorageClass,
  type Stored,
} from '@site-recovery/kube';
import type { ClusterView } from '../cluster-view.ts';
import { usableImageBytes, type Machines, type VolumeMode } from '../machines/machines.ts';
import type { Manifest } from '../manifest.ts';
import { LOCAL_STORAGE_CLASS, NETWORK_STORAGE_CLASS, STORAGE_DRIVER } from '../options.ts';
import { boundVolume, SELECTED_NODE } from '../pods/scheduler.ts';
import { refusalOf } from './limits.ts';
import type { Snapshotter } from './snapshotter.ts';

type Claim = Stored<PersistentVolumeClaim>;

const BLOCK_BYTES = 4096;

const storageClass = (name: string, volumeBindingMode: string, isDefault: boolean): Manifest => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name, annotations: { 'storageclass.kubernetes.io/is-default-class': String(isDefault) } },
  provisioner: STORAGE_DRIVER,
  allowVolumeExpansion: true,
  volumeBindingMode,
});

export const STORAGE_CLASSES = [
  storageClass(NETWORK_STORAGE_CLASS, 'Immediate', true),
  storageClass(LOCAL_STORAGE_CLASS, 'WaitForFirstConsumer', false),
];

export const handleOf = (volume: PersistentVolume | undefined): string | undefined =>
  volume?.spec?.csi?.driver === STORAGE_DRIVER ? volume.spec.csi.volumeHandle : undefined;

const requestedBytes = ({ spec }: Claim): number =>
  Math.ceil((parseQuantity(spec?.resources?.requests?.storage) ?? 0) / BLOCK_BYTES) * BLOCK_BYTES;

const capacityOf = (bytes: number): { storage: string } => ({ storage: `${bytes / 1024}Ki` });

/** A CSI driver's provisioner and resizer. The real controller manager binds and releases the volumes. */
export class Provisioner {
  private readonly events: EventRecorder;

  constructor(
    private readonly view: ClusterView,
    private readonly machines: Machines,
    private readonly snapshotter: Snapshotter,
  ) {
    this.events = new EventRecorder(view.client, STORAGE_DRIVER, view.log);
    view
      .controller('provisioner', (key) => this.syncClaim(key))
      .watch(view.claims)
      .watch(view.classes, () => view.claims.list().map(keyOf));
    view.controller('reclaimer', (key) => this.reclaim(key)).watch(view.volumes);
  }

  private async syncClaim(key: string): Promise<ReconcileResult> {
    const claim = this.view.claims.get(key);
    if (!claim || claim.metadata.deletionTimestamp) return undefined;
    if (claim.spec?.volumeName) return this.expand(claim);
    const storage = this.view.classes.get(claim.spec?.storageClassName ?? '');
    return storage?.provisioner === STORAGE_DRIVER ? this.provision(claim, storage) : undefined;
  }

  private async provision(claim: Claim, storage: StorageClass): Promise<ReconcileResult> {
    const { metadata, spec = {} } = claim;
    const name = `pvc-${metadata.uid}`;
    const isLocal = storage.volumeBindingMode === 'WaitForFirstConsumer';
    const node = metadata.annotations?.[SELECTED_NODE];
    if (this.view.volumes.get(name) || (isLocal && !node)) return undefined;
    const refusal = refusalOf(claim, storage);
    if (refusal) return this.refuse(claim, refusal);
    const content = spec.dataSource && this.snapshotter.contentOf({ ...metadata, name: spec.dataSource.name });
    if (spec.dataSource && !content) return { requeueAfterMs: 200 };
    const snapshot = content?.status?.snapshotHandle;
    // Trident and LVMS go by the snapshot itself, whatever its VolumeSnapshotContent says or allows.
    if (snapshot && this.snapshotter.modeOf(snapshot) !== spec.volumeMode) {
      return this.refuse(claim, `a snapshot cannot be restored in another volume mode, as ${spec.volumeMode}`);
    }

    const sizeBytes = requestedBytes(claim);
    const mode = spec.volumeMode as VolumeMode;
    const isImported = mode === 'Filesystem' && metadata.ownerReferences?.some(({ kind }) => kind === 'DataVolume');
    const imageBytes = isImported ? usableImageBytes(sizeBytes) : undefined;
    const sectorBytes = Number(storage.parameters?.sectorBytes) || undefined;
    await this.machines.createVolume({
      site: this.view.name,
      name,
      mode,
      sizeBytes,
      imageBytes,
      sectorBytes,
      snapshot,
    });
    const onNode = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [node ?? ''] }] };
    const volume: PersistentVolume = {
      metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': STORAGE_DRIVER } },
      spec: {
        capacity: capacityOf(sizeBytes),
        accessModes: spec.accessModes,
        volumeMode: mode,
        storageClassName: storage.metadata.name,
        persistentVolumeReclaimPolicy: storage.reclaimPolicy,
        claimRef: { namespace: metadata.namespace, name: metadata.name, uid: metadata.uid },
        csi: { driver: STORAGE_DRIVER, volumeHandle: name },
        nodeAffinity: isLocal ? { required: { nodeSelectorTerms: [onNode] } } : undefined,
      },
    };
    await this.view.client.create(persistentVolumes, volume).catch(ignoreAlreadyExists);
    return undefined;
  }

  /** As with a real provisioner, the claim stays Pending and only an Event says why. */
  private refuse(claim: Claim, cause: string): undefined {
    const failure = `failed to provision volume with StorageClass "${claim.spec?.storageClassName}"`;
    this.events.warning(claim, 'ProvisioningFailed', `${failure}: rpc error: code = InvalidArgument desc = ${cause}`);
    return undefined;
  }

  private async expand(claim: Claim): Promise<void> {
    const { client } = this.view;
    const volume = boundVolume(this.view, claim);
    const handle = handleOf(volume);
    const sizeBytes = requestedBytes(claim);
    if (!volume || !handle || sizeBytes <= (parseQuantity(claim.status?.capacity?.storage) ?? Infinity)) return;
    const capacity = capacityOf(sizeBytes);
    await this.machines.expandVolume(handle, sizeBytes);
    await client.patch(persistentVolumes, volume.metadata, { spec: { capacity } });
    await client.patch(persistentVolumeClaims, claim.metadata, { status: { capacity } }, { subresource: 'status' });
  }

  private async reclaim(key: string): Promise<void> {
    const volume = this.view.volumes.get(key);
    const handle = handleOf(volume);
    const isDoomed = volume?.status?.phase === 'Released' && volume.spec?.persistentVolumeReclaimPolicy === 'Delete';
    if (!handle || !isDoomed || volume.metadata.deletionTimestamp) return;
    const preconditions = { resourceVersion: volume.metadata.resourceVersion };
    const wasThere = await this.view.client.delete(persistentVolumes, volume.metadata, { preconditions });
    if (wasThere) await this.machines.deleteVolume(handle);
  }
}
