// Migration on real kernels: DRBD, the device mapper, NVMe/TCP and ext4, with two nodes on cluster1.
import { drbdResources, frontendDevicePath } from '@site-recovery/api';
import { keyOf, persistentVolumeClaims } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { story, useLab, vmWithDisks, waitFor, type SiteName, type VmName } from '../harness/index.ts';
import { migrate, nodeOfGuest, untilCopyIsOn } from '../harness/migrations.ts';
import { cordon, fence } from '../harness/nodes.ts';
import { INTACT, recordCopy, untilReason, verdictOn } from '../harness/protection.ts';
import { restoreSnapshot, takeSnapshot } from '../harness/vm-snapshots.ts';

const lab = useLab({ drbd: 'real', secondNode: true });
const step = story();

const MIB = 2 ** 20;
const [FIRST, SECOND] = ['cluster1-node1', 'cluster1-node2'];
const windows = { namespace: 'shop', name: 'windows' };
const away = { namespace: 'shop', name: 'away' };

const runOf = async (vm: VmName) => (await lab.untilRunning(vm, 'cluster1')).metadata.uid;
const deviceOf = async (vm: VmName) => frontendDevicePath((await lab.cluster1.get(drbdResources, vm))!.metadata.uid, 0);

async function untilInSync(vm: VmName) {
  await lab.cluster1.until(drbdResources, vm, ({ spec, status }) => status?.replica?.confirmed && !spec.record?.grant);
  await lab.untilProtected(vm);
}

async function setRunning(vm: VmName, running: boolean) {
  await lab.cluster1.patch(virtualMachines, vm, { spec: { runStrategy: running ? 'Always' : 'Halted' } });
  await (running ? lab.untilWriting(vm, 'cluster1') : lab.cluster1.untilGone(virtualMachineInstances, vm));
}

async function checksumOn(site: SiteName, vm: VmName) {
  const { spec } = (await lab.cluster(site).get(drbdResources, vm))!;
  const { backingClaim } = spec.volumes.find(({ persistentState }) => !persistentState)!;
  return (await lab.readClaim(site, `${vm.namespace}/${backingClaim}`)).checksum;
}

step('two VMs are protected on the first node', async () => {
  await cordon(lab.cluster1, SECOND);
  // It has never run, since these nodes have no Filesystem volume for KubeVirt's own state claim.
  const objects: any[] = vmWithDisks(windows, { shared: true, runStrategy: 'Halted' });
  objects.at(-1).spec.template.spec.domain.devices.tpm = { persistent: true };
  await lab.cluster1.createAll(objects);
  await lab.createVm(away, { shared: true, storageClassName: 'node-local' });
  await Promise.all([lab.protect(windows), lab.protect(away)]);
  await lab.createGroup('shop', [windows, away]);
  await setRunning(windows, true);
  await cordon(lab.cluster1, SECOND, false);
  expect(await verdictOn(lab, windows, 'cluster1')).toEqual(INTACT);
});

step(
  'a VM with a TPM writes on through two migrations, its copy follows, and the disks are equal afterwards',
  async () => {
    const run = await runOf(windows);
    const replica = await recordCopy(lab, windows, 'cluster2');
    for (const node of [SECOND, FIRST]) {
      expect(await migrate(lab.cluster1, windows)).toBe(node);
      await untilCopyIsOn(lab.cluster1, windows, node);
      await untilInSync(windows);
      expect(await verdictOn(lab, windows, 'cluster1')).toEqual(INTACT);
    }
    expect(await runOf(windows)).toBe(run);
    const lags = (await replica()).flatMap(({ status }) =>
      status!.replica!.volumes.map((each) => each.outOfSyncBytes ?? 0),
    );
    expect(Math.max(...lags)).toBeLessThan(8 * MIB);
    await setRunning(windows, false);
    expect(await checksumOn('cluster2', windows)).toBe(await checksumOn('cluster1', windows));
  },
);

step('its state is found again after a third migration and a restart', async () => {
  await setRunning(windows, true);
  await untilCopyIsOn(lab.cluster1, windows, await migrate(lab.cluster1, windows));
  await setRunning(windows, false);
  await setRunning(windows, true);
  await untilInSync(windows);
  expect(await verdictOn(lab, windows, 'cluster1')).toEqual(INTACT);
});

step('a VM away from its copy writes with no agent, waits through a cut link, and gets a grown disk', async () => {
  const run = await runOf(away);
  expect(await migrate(lab.cluster1, away)).toBe(SECOND);
  await untilReason(lab, away, 'CannotFollow', 'CopyAwayFromVM');
  await lab.stop('agent', { cluster: 'cluster1' });
  await lab.untilWriting(away, 'cluster1');
  const key = '/sys/devices/virtual/nvme-fabrics/ctl/nvme0/hostnqn';
  expect((await lab.runOnNode(SECOND, 'stat', ['-c', '%a', key])).stdout.trim()).toBe('400');
  await lab.cut('link');
  await lab.start('agent', { cluster: 'cluster1' });
  await lab.cluster1.until(drbdResources, away, ({ status }) => status?.replica?.mayBeAhead);
  await lab.untilWriting(away, 'cluster1');
  await lab.heal('link');
  await untilInSync(away);

  await lab.cluster1.patch(
    persistentVolumeClaims,
    { ...away, name: 'away-disk0' },
    { spec: { resources: { requests: { storage: '32Mi' } } } },
  );
  const size = async () =>
    Number((await lab.runOnNode(SECOND, 'blockdev', ['--getsize64', await deviceOf(away)])).stdout);
  await waitFor('the device to grow', size, { until: (bytes) => bytes === 32 * MIB });
  expect(await verdictOn(lab, away, 'cluster1')).toEqual(INTACT);
  expect(await runOf(away)).toBe(run);
});

step("a restart of the copy's node restarts the VM on the other, and loses nothing", async () => {
  const run = await runOf(away);
  await lab.powerOff(FIRST);
  await lab.powerOn(FIRST);
  await lab.cluster1.until(virtualMachineInstances, away, ({ metadata }) => metadata.uid !== run);
  for (const vm of [away, windows]) {
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
    await untilInSync(vm);
  }
});

step('a fenced node that still runs cannot write through the other', async () => {
  if ((await nodeOfGuest(lab.cluster1, windows)) === SECOND) await migrate(lab.cluster1, windows);
  await untilCopyIsOn(lab.cluster1, windows, FIRST);
  await untilCopyIsOn(lab.cluster1, away, FIRST);
  await migrate(lab.cluster1, away);
  const device = await deviceOf(away);
  const write = () =>
    lab.runOnNode(SECOND, 'dd', ['if=/dev/zero', `of=${device}`, 'bs=4096', 'seek=1000', 'count=1', 'oflag=direct']);
  expect((await write()).exitCode).toBe(0);

  await lab.stop('agent', { node: SECOND });
  await fence(lab.cluster1, SECOND);
  await lab.cluster1.until(drbdResources, away, ({ status }) => !status?.replica?.exports);
  const late = write();
  await fence(lab.cluster1, SECOND, false);
  await lab.start('agent', { node: SECOND });
  expect(await late).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('Input/output error') });
  await lab.untilWriting(away, 'cluster1');
  expect(await verdictOn(lab, away, 'cluster1')).toEqual(INTACT);
});

step("a restore replaces a VM's only disk, on both sites", async () => {
  await untilInSync(away);
  const snapshot = await takeSnapshot(lab.cluster1, away);
  await setRunning(away, false);
  await restoreSnapshot(lab.cluster1, snapshot, away.name);
  await lab.cluster2.until(
    drbdResources,
    away,
    ({ spec, status }) => spec.volumes[0]?.backingClaim.startsWith('restore-') && status?.replica?.inSync,
  );
  await untilInSync(away);
  expect(await checksumOn('cluster2', away)).toBe(await checksumOn('cluster1', away));
  await lab.forgetVm(keyOf(away));
  await setRunning(away, true);
});

step('both fail over with no write lost, and unprotecting leaves nothing in the kernels', async () => {
  for (const vm of [away, windows]) await untilInSync(vm);
  await lab.failover('shop', 'cluster2');
  for (const vm of [away, windows]) expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  await Promise.all([away, windows].map((vm) => lab.unprotect(vm)));
  for (const { name } of await lab.nodes()) {
    expect((await lab.runOnNode(name, 'dmsetup', ['ls'])).stdout).not.toContain('sr-');
    expect((await lab.runOnNode(name, 'ls', ['/sys/kernel/config/nvmet/subsystems'])).stdout).toBe('');
  }
});
