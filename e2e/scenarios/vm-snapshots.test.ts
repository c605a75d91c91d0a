// KubeVirt's snapshots of protected VMs, and what backup tools do with them.
import { describe, expect, test } from '@jest/globals';
import { drbdResources, frontendClaimName } from '@site-recovery/api';
import { keyOf, persistentVolumeClaims } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines, volumeSnapshots } from '@site-recovery/kubevirt';
import {
  claimManifest,
  STORAGE_DRIVER,
  useLab,
  virtctl,
  vmWithDisks,
  waitFor,
  type ClaimOptions,
  type VmName,
} from '../harness/index.ts';
import { INTACT, untilNoTrace, verdictOn } from '../harness/protection.ts';
import { restoreSnapshot, startSnapshot, takeSnapshot, untilTaken } from '../harness/vm-snapshots.ts';
import { VM_SNAPSHOT_CONTENTS, VM_SNAPSHOTS } from '../lab/kubevirt/controller/snapshots.ts';

const lab = useLab();

/** What a data mover does. */
async function readSnapshot({ namespace }: VmName, name: string, options?: ClaimOptions) {
  const claim: any = claimManifest({ namespace, name: `moved-${name}` }, options);
  claim.spec.dataSource = { apiGroup: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', name };
  await lab.cluster1.createAll(claim);
  await lab.cluster1.untilPhase(persistentVolumeClaims, claim.metadata, 'Bound');
  return lab.readClaim('cluster1', keyOf(claim.metadata));
}

async function stop(vm: VmName) {
  await virtctl(lab.cluster1, 'stop', vm);
  await lab.cluster1.untilGone(virtualMachineInstances, vm);
}

/** Resolves to the backing claims, once DRBD has those of the restore. */
async function untilProtectedAnew(vm: VmName) {
  const { spec } = await lab.cluster2.until(drbdResources, vm, ({ spec: { volumes }, status }) => {
    const disks = volumes.filter(({ persistentState }) => !persistentState);
    const areRestored =
      disks.length > 0 && disks.every(({ backingClaim, attach }) => attach && backingClaim.startsWith('restore-'));
    return areRestored && status?.replica?.inSync && status.replica.volumes.length === volumes.length;
  });
  await lab.untilProtected(vm);
  return spec.volumes;
}

async function startAndFailOver(vm: VmName) {
  await lab.forgetVm(keyOf(vm));
  await virtctl(lab.cluster1, 'start', vm);
  await lab.untilWriting(vm, 'cluster1');
  await lab.untilProtected(vm);
  await lab.failover(vm.namespace, 'cluster2');
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
}

describe('side by side', () => {
  test.concurrent.each(['Block', 'Filesystem'] as const)(
    'a snapshot holds %s disks, and a restore reverts them on both sites',
    async (volumeMode) => {
      const vm = await lab.protectedVm(volumeMode.toLowerCase(), { volumeMode, disks: 2, guestAgent: true });
      const { acknowledged } = await lab.untilWriting(vm, 'cluster1');
      const snapshot = await takeSnapshot(lab.cluster1, vm);
      expect(snapshot.backups.map(({ volumeName }) => volumeName)).toEqual(['disk0', 'disk1']);
      const saved = await Promise.all(
        snapshot.backups.map((each) => readSnapshot(vm, each.volumeSnapshotName, { volumeMode })),
      );
      expect(Math.max(...saved.map(({ lastWrite }) => lastWrite))).toBeGreaterThanOrEqual(acknowledged);

      const firstDisk = () => lab.readClaim('cluster1', `${vm.namespace}/vm-disk0`);
      await waitFor('a later write', firstDisk, { until: ({ lastWrite }) => lastWrite > saved[0].lastWrite });
      await stop(vm);
      await restoreSnapshot(lab.cluster1, snapshot, 'vm');
      for (const [index, { backingClaim }] of (await untilProtectedAnew(vm)).entries()) {
        for (const site of ['cluster1', 'cluster2'] as const)
          expect((await lab.readClaim(site, `${vm.namespace}/${backingClaim}`)).checksum).toBe(saved[index].checksum);
      }
      await startAndFailOver(vm);
      await lab.unprotect(vm);
      expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
      await untilNoTrace(lab, vm);
    },
  );

  test.concurrent('a snapshot holds TPM state, and a restore puts that back on DRBD', async () => {
    const vm = { namespace: 'windows', name: 'vm' };
    const objects: any[] = vmWithDisks(vm, { shared: true });
    objects.at(-1).spec.template.spec.domain.devices.tpm = { persistent: true };
    await lab.cluster1.createAll(objects);
    await lab.untilRunning(vm, 'cluster1');
    await lab.protect(vm);
    await lab.createGroup(vm.namespace, [vm]);
    const snapshot = await takeSnapshot(lab.cluster1, vm);
    expect(snapshot.backups.map(({ volumeName }) => volumeName).sort()).toEqual(['disk0', 'persistent-state-for-vm']);
    await stop(vm);
    const copies = async () =>
      (await lab.simulatedRuns()).filter(({ namespace, command }) => namespace === vm.namespace && command[0] === 'cp');
    const before = (await copies()).length;
    await restoreSnapshot(lab.cluster1, snapshot, 'vm');
    await untilProtectedAnew(vm);
    expect((await copies()).length).toBeGreaterThan(before);
    await startAndFailOver(vm);
    const labelled = await lab.cluster1.list(persistentVolumeClaims, { ...vm, labelSelector: 'persistent-state-for' });
    expect(labelled.map(({ spec }) => spec?.storageClassName)).toEqual(['']);
  });

  test.concurrent('a restore under a new name gives a plain VM, and leaves the protected one alone', async () => {
    const vm = await lab.protectedVm('renamed');
    await lab.untilWriting(vm, 'cluster1');
    await restoreSnapshot(lab.cluster1, await takeSnapshot(lab.cluster1, vm), 'twin');
    const twin = { ...vm, name: 'twin' };
    expect(JSON.stringify(await lab.cluster1.get(virtualMachines, twin))).not.toContain('siterecovery');
    await virtctl(lab.cluster1, 'start', twin);
    expect((await lab.untilWriting(twin, 'cluster1')).origin).toMatchObject({ vm: keyOf(vm), missingWrites: 0 });
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
  });

  test.concurrent('a VolumeSnapshot of the claim that the VM names holds the data', async () => {
    const vm = await lab.protectedVm('by-claim');
    const { acknowledged } = await lab.untilWriting(vm, 'cluster1');
    const source = { persistentVolumeClaimName: frontendClaimName('vm', 'disk0') };
    await lab.cluster1.create(volumeSnapshots, { metadata: { ...vm, name: 'backup' }, spec: { source } });
    expect((await readSnapshot(vm, 'backup')).lastWrite).toBeGreaterThanOrEqual(acknowledged);
  });

  test.concurrent('a standby is refused a snapshot, and told where to take it', async () => {
    const vm = await lab.protectedVm('standby');
    await expect(startSnapshot(lab.cluster2, vm)).rejects.toThrow('take the snapshot where it is active');
  });
});

test('where the storage cannot snapshot, the snapshot is refused with the cause', async () => {
  const vm = await lab.protectedVm('no-class');
  await lab.cluster1.kubectl([
    'patch',
    'volumesnapshotclass',
    'standard',
    '--type=merge',
    '-p',
    '{"driver":"other.invalid"}',
  ]);
  await expect(startSnapshot(lab.cluster1, vm)).rejects.toThrow(
    /no VolumeSnapshotClass serves .*"standard".*"vm-disk0"/,
  );
  await lab.cluster1.kubectl([
    'patch',
    'volumesnapshotclass',
    'standard',
    '--type=merge',
    '-p',
    `{"driver":"${STORAGE_DRIVER}"}`,
  ]);
});

test('while the guards are down a snapshot waits, and is not taken empty', async () => {
  const vm = await lab.protectedVm('unguarded');
  await lab.stop('workload', { cluster: 'cluster1' });
  const { metadata } = await startSnapshot(lab.cluster1, vm);
  await lab.cluster1.until(virtualMachines, vm, ({ status }) => status?.snapshotInProgress);
  await lab.cluster1.untilPhase(VM_SNAPSHOTS, metadata, 'InProgress');
  expect(await lab.cluster1.list(VM_SNAPSHOT_CONTENTS, { namespace: vm.namespace })).toEqual([]);
  await lab.start('workload', { cluster: 'cluster1' });
  expect((await untilTaken(lab.cluster1, metadata)).backups).toHaveLength(1);
});
