import {
  ignoreAlreadyExists,
  ignoreNotFound,
  persistentVolumeClaims,
  type ObjectMeta,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import { Account } from '../account.ts';
import { kindOf, STATE_LABEL, VMS, type Vm, type VmManifest } from '../objects.ts';
import type { VirtView } from '../virt-view.ts';
import { POLL_MS, SNAPSHOT_API, VM_SNAPSHOT_CONTENTS, VM_SNAPSHOTS, type Backup } from './snapshots.ts';

const LAST_RESTORE = 'restore.kubevirt.io/lastRestoreUID';
const CLEAN_UP = 'restore.kubevirt.io/cleanup-backend-pvc';

interface Restore {
  metadata: ObjectMeta;
  spec: { target: { apiGroup?: string; kind?: string; name: string }; virtualMachineSnapshotName: string };
  status?: { complete?: boolean };
}

export const VM_RESTORES = kindOf<Restore>(SNAPSHOT_API, 'VirtualMachineRestore');

const claimNameOf = ({ metadata }: Stored<Restore>, volumeName: string): string =>
  `restore-${metadata.uid}-${volumeName}`;

function restoredSpec(restore: Stored<Restore>, { spec }: VmManifest, backups: Backup[]): VmManifest['spec'] {
  const volumes = spec.template.spec.volumes?.map(({ name, ...source }) => {
    const persistentVolumeClaim = { ...source.persistentVolumeClaim, claimName: claimNameOf(restore, name) };
    return backups.some(({ volumeName }) => volumeName === name)
      ? { name, persistentVolumeClaim }
      : { name, ...source };
  });
  const template = { ...spec.template, spec: { ...spec.template.spec, volumes } };
  return { ...spec, running: undefined, runStrategy: 'Halted', template };
}

/** Carries out VirtualMachineRestores of VMs on plain claims, once the target has stopped. */
export class RestoreController {
  private readonly account: Account;

  constructor(private readonly virt: VirtView) {
    const { cluster } = virt;
    const restores = cluster.cache(VM_RESTORES);
    this.account = new Account(cluster.client, 'kubevirt-controller');
    cluster.controller('vm-restores', (key) => this.sync(restores.get(key)).catch(ignoreNotFound)).watch(restores);
  }

  private async sync(restore: Stored<Restore> | undefined): Promise<ReconcileResult> {
    if (!restore || restore.status?.complete) return undefined;
    const { client } = this.virt.cluster;
    const { namespace, name, uid } = restore.metadata;
    const target = { namespace, name: restore.spec.target.name };
    const snapshot = await client.get(VM_SNAPSHOTS, { namespace, name: restore.spec.virtualMachineSnapshotName });
    const contentName = snapshot?.status?.readyToUse && snapshot.status.virtualMachineSnapshotContentName;
    const content = contentName && (await client.get(VM_SNAPSHOT_CONTENTS, { namespace, name: contentName }));
    if (!content || this.virt.vmis.get(target)) return { requeueAfterMs: POLL_MS };

    const lock = (restoreInProgress: string | null): Promise<Vm | undefined> =>
      this.account.patch(VMS, target, { status: { restoreInProgress } }, 'status').catch(ignoreNotFound);
    const vm = await lock(name);
    const { source, volumeBackups = [] } = content.spec;
    for (const backup of volumeBackups) await this.restoreClaim(restore, backup, vm);
    const spec = restoredSpec(restore, source.virtualMachine, volumeBackups);
    const annotations = { ...(vm ?? source.virtualMachine).metadata.annotations, [LAST_RESTORE]: `${name}-${uid}` };
    if (!vm)
      await this.account.create(VMS, {
        metadata: { ...target, labels: source.virtualMachine.metadata.labels, annotations },
        spec,
      });
    else if (vm.metadata.annotations?.[LAST_RESTORE] !== annotations[LAST_RESTORE])
      await this.account.update(VMS, vm, { metadata: { ...vm.metadata, annotations }, spec });
    for (const claim of await client.list(persistentVolumeClaims, { namespace, labelSelector: { [CLEAN_UP]: uid } }))
      await this.account.delete(persistentVolumeClaims, claim);
    await lock(null);
    await this.account.update(VM_RESTORES, restore, { status: { complete: true } }, 'status');
    return undefined;
  }

  private async restoreClaim(restore: Stored<Restore>, backup: Backup, vm: Vm | undefined): Promise<void> {
    const { namespace, uid } = restore.metadata;
    const name = claimNameOf(restore, backup.volumeName);
    const { metadata, spec: { accessModes, resources, storageClassName, volumeMode } = {} } =
      backup.persistentVolumeClaim;
    const isState = backup.volumeName.startsWith(STATE_LABEL);
    const replaced = isState && vm && this.virt.stateClaimOf(vm);
    if (replaced && replaced !== name) {
      const labels = { [STATE_LABEL]: null, [CLEAN_UP]: uid };
      await this.account.patch(persistentVolumeClaims, { namespace, name: replaced }, { metadata: { labels } });
    }
    const labels = { ...metadata.labels, ...(isState && { [STATE_LABEL]: restore.spec.target.name }) };
    const kept = Object.entries(metadata.annotations ?? {}).filter(([key]) => !/kubernetes\.io\/|^cdi\./.test(key));
    const annotations = { ...Object.fromEntries(kept), 'restore.kubevirt.io/name': restore.metadata.name };
    const dataSource = { apiGroup: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', name: backup.volumeSnapshotName };
    const spec = { accessModes, resources, storageClassName, volumeMode, dataSource };
    await this.account
      .create(persistentVolumeClaims, { metadata: { namespace, name, labels, annotations }, spec })
      .catch(ignoreAlreadyExists);
  }
}
