// One story, told in order: each fault hits both guests' every VM, and a boot is too slow to repeat for each test.
import { drbdResources, findCondition, protectionRequests } from '@site-recovery/api';
import { keyOf, persistentVolumeClaims } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { requestOf, useLab, waitFor, type SiteName, type VmName } from '../harness/index.ts';

const lab = useLab({ drbd: 'real' });

const MIB = 2 ** 20;
const GROUP = 'shop';
const onBlock = { namespace: 'shop', name: 'database' };
const onFile = { namespace: 'shop', name: 'web' };
const vms = [onBlock, onFile];

const forEachVm = <T>(act: (vm: VmName) => Promise<T>) => Promise.all(vms.map(act));
const untilWriting = (site: SiteName) => forEachVm((vm) => lab.untilWriting(vm, site));
const acknowledgedOn = (site: SiteName) =>
  forEachVm(async (vm) => (await lab.auditVm(keyOf(vm))).acknowledgedBySite[site]);
const untilRequests = (check: (request: any) => unknown) =>
  forEachVm((vm) => lab.manager.until(protectionRequests, requestOf(vm), check));
const untilCopies = (site: SiteName, check: (replica: any) => unknown) =>
  forEachVm((vm) => lab.cluster(site).until(drbdResources, vm, ({ status }) => check(status?.replica ?? {})));

async function untilProtectedOn(site: SiteName) {
  await untilRequests(
    ({ status }) => status.phase === 'Protected' && status.record.active === site && !status.record.grant,
  );
  await untilWriting(site);
}

async function expectNothingLost() {
  expect(await lab.audit()).toMatchObject({ lost: 0, dualWriters: 0 });
}

/** What the disks under DRBD hold. */
async function backings(vm: VmName, site: SiteName) {
  const { spec } = (await lab.cluster(site).get(drbdResources, vm))!;
  return Promise.all(spec.volumes.map(({ backingClaim }) => lab.readClaim(site, `${vm.namespace}/${backingClaim}`)));
}
const checksums = async (vm: VmName, site: SiteName) => (await backings(vm, site)).map(({ checksum }) => checksum);

async function setRunning(vm: VmName, site: SiteName, running: boolean) {
  await lab.cluster(site).patch(virtualMachines, vm, { spec: { runStrategy: running ? 'Always' : 'Halted' } });
  await (running ? lab.untilWriting(vm, site) : lab.cluster(site).untilGone(virtualMachineInstances, vm));
}

let derailedAt: string | undefined;
function step(name: string, play: () => Promise<void>) {
  test(name, async () => {
    if (derailedAt) throw new Error(`Not run, because this failed first: ${derailedAt}`);
    derailedAt = name;
    await play();
    derailedAt = undefined;
  });
}

step('protecting disks that hold data leaves them identical, and a running VM loses no write', async () => {
  await Promise.all([lab.createVm(onBlock, { disks: 2 }), lab.createVm(onFile, { volumeMode: 'Filesystem' })]);
  await untilWriting('cluster1');
  await setRunning(onBlock, 'cluster1', false);
  const before = await Promise.all([0, 1].map((disk) => lab.readClaim('cluster1', `shop/database-disk${disk}`)));
  expect(Math.min(...before.map(({ lastWrite }) => lastWrite))).toBeGreaterThan(0);

  await forEachVm((vm) => lab.protect(vm));

  expect(await Promise.all([backings(onBlock, 'cluster1'), backings(onBlock, 'cluster2')])).toEqual([before, before]);
  await setRunning(onBlock, 'cluster1', true);
  await lab.createGroup(GROUP, vms);
  await untilProtectedOn('cluster1');
  await expectNothingLost();
});

step('a planned failover and its failback lose no write', async () => {
  for (const site of ['cluster2', 'cluster1'] as const) {
    await lab.failover(GROUP, site);
    await untilProtectedOn(site);
    await expectNothingLost();
  }
});

step('with the link cut the source freezes, goes on once granted, and resyncs after healing', async () => {
  await lab.cut('manager');
  await lab.cut('link');
  await untilCopies('cluster1', ({ frozen }) => frozen);
  const whileFrozen = await acknowledgedOn('cluster1');
  await untilCopies('cluster2', ({ connection }) => connection !== 'Connected');
  expect(await acknowledgedOn('cluster1')).toEqual(whileFrozen);

  await lab.heal('manager');
  await untilWriting('cluster1');
  for (const { status } of await untilRequests(() => true)) expect(status!.record!.grant).toBeGreaterThan(0);

  await lab.heal('link');
  await untilProtectedOn('cluster1');
  await expectNothingLost();
});

step('a source killed mid-write is failed over, returns and is failed back to, with no write lost', async () => {
  await lab.powerOff('cluster1');
  await lab.failover(GROUP, 'cluster2', { mode: 'unplanned' });
  await untilWriting('cluster2');
  await expectNothingLost();

  await lab.powerOn('cluster1');
  await untilProtectedOn('cluster2');
  await lab.failover(GROUP, 'cluster1');
  await untilProtectedOn('cluster1');
  await expectNothingLost();
});

step('a source that is cut off from everything, and failed over while it runs, never writes again', async () => {
  await lab.cut('cluster1');
  await untilCopies('cluster1', ({ frozen }) => frozen);
  const whileFrozen = await acknowledgedOn('cluster1');
  await lab.failover(GROUP, 'cluster2', { mode: 'unplanned' });
  await untilWriting('cluster2');
  await forEachVm((vm) => lab.untilRunning(vm, 'cluster1'));

  await lab.heal('cluster1');
  await untilProtectedOn('cluster2');
  await forEachVm((vm) => lab.cluster1.untilGone(virtualMachineInstances, vm));
  expect(await acknowledgedOn('cluster1')).toEqual(whileFrozen);
  await expectNothingLost();
});

step('a disk grows on both sites while its VM writes, with no resync', async () => {
  const { placement } = (await lab.cluster2.get(drbdResources, onBlock))!.status!;
  const devices = placement!.volumes.map(({ minor }) => `/dev/drbd${minor}`);
  const onNode = async (command: string, ...args: string[]) =>
    (await lab.runOnNode(placement!.node, command, args)).stdout;
  // Any resync would change these UUIDs.
  const generations = () => Promise.all(devices.map((device) => onNode('drbdsetup', 'get-gi', device)));
  const before = await generations();
  expect(before[0]).toMatch(/^[0-9A-F]{16}:/);

  await forEachVm(async (vm) => {
    const { volumes } = (await lab.cluster2.get(drbdResources, vm))!.spec;
    const claim = { namespace: vm.namespace, name: volumes[0]!.backingClaim };
    await lab.cluster2.patch(persistentVolumeClaims, claim, { spec: { resources: { requests: { storage: '32Mi' } } } });
  });
  for (const site of ['cluster1', 'cluster2'] as const) {
    await untilCopies(site, ({ volumes, inSync }) => inSync && volumes[0].sizeBytes > 24 * MIB);
  }
  expect(await onNode('blockdev', '--getsize64', ...devices)).toBe(`${32 * MIB}\n${16 * MIB}\n`);
  expect(await generations()).toEqual(before);
  await untilProtectedOn('cluster2');
  await expectNothingLost();
});

step(
  'a stale replica takes over only with acceptDataLoss, and the lost writes are kept until the user decides',
  async () => {
    await lab.cut('link');
    const [stale] = await untilRequests(({ status }) => status.record.grant);
    await untilWriting('cluster2');
    await untilWriting('cluster2');
    await lab.powerOff('cluster2');
    await lab.heal('link');

    const { status } = await lab.tryFailover(GROUP, 'cluster1', { mode: 'unplanned' });
    expect(status).toMatchObject({ phase: 'Failed', failure: { reason: 'ReplicaStale' } });
    expect(status!.failure!.message).toContain(`stale since ${stale!.status!.record!.staleSince}`);

    const replica = await backings(onBlock, 'cluster1');
    await lab.failover(GROUP, 'cluster1', { mode: 'unplanned', acceptDataLoss: true });
    await untilWriting('cluster1');
    for (const audit of await forEachVm((vm) => lab.auditVm(keyOf(vm)))) expect(audit.lost).toBeGreaterThan(0);

    await lab.powerOn('cluster2');
    const returned = await backings(onBlock, 'cluster2');
    const newest = (disks: { lastWrite: number }[]) => Math.max(...disks.map(({ lastWrite }) => lastWrite));
    expect(newest(returned)).toBeGreaterThan(newest(replica));
    const diverged = await untilRequests((request) => findCondition(request, 'Ready')?.reason === 'Diverged');
    await untilCopies(
      'cluster2',
      ({ volumes, connection }) => connection === 'StandAlone' && volumes.every(({ disk }) => disk),
    );
    await untilWriting('cluster1');
    expect(await backings(onBlock, 'cluster2')).toEqual(returned);

    const { lost } = await lab.audit();
    for (const { metadata, status } of diverged) {
      const resolveDivergence = { discardCluster: 'cluster2', epoch: status!.record!.epoch };
      await lab.manager.patch(protectionRequests, metadata, { spec: { resolveDivergence } });
    }
    await untilProtectedOn('cluster1');
    await setRunning(onBlock, 'cluster1', false);
    expect(await checksums(onBlock, 'cluster2')).toEqual(await checksums(onBlock, 'cluster1'));
    expect(await lab.audit()).toMatchObject({ lost, dualWriters: 0 });
  },
);

step('unprotecting leaves each VM on its plain disks with its data, and nothing in DRBD', async () => {
  const { lost } = await lab.audit();
  await forEachVm((vm) => lab.unprotect(vm));
  await setRunning(onBlock, 'cluster1', true);
  await untilWriting('cluster1');
  expect(await lab.audit()).toMatchObject({ lost, dualWriters: 0 });

  const { spec } = await lab.untilRunning(onBlock, 'cluster1');
  expect(spec.volumes!.map((volume) => volume.persistentVolumeClaim?.claimName)).toEqual([
    'database-disk0',
    'database-disk1',
  ]);
  for (const { name } of await lab.nodes()) {
    expect((await lab.runOnNode(name, 'drbdsetup', ['events2', '--now'])).stdout).toBe('exists -\n');
    expect((await lab.runOnNode(name, 'losetup', ['--all'])).stdout).toBe('');
    const leftOver = async () => (await lab.runOnNode(name, 'ls', ['-A', '/var/lib/site-recovery'])).stdout;
    await waitFor(`the agent's files on ${name} to be gone`, async () => (await leftOver()) === '');
  }
});
