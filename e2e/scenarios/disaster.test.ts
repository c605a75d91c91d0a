// Links, disks and sites are lost under running VMs.
import { beforeAll, expect } from '@jest/globals';
import {
  drbdResources,
  findCondition,
  protectionGroups,
  protectionRequests,
  vmId,
  type FailoverRequest,
} from '@site-recovery/api';
import { keyOf } from '@site-recovery/kube';
import {
  inZone,
  requestOf,
  story,
  unrest,
  useLab,
  waitFor,
  ZONE_NAMESPACE,
  type SiteName,
  type VmName,
} from '../harness/index.ts';
import { INTACT, untilReason, verdictOn } from '../harness/protection.ts';

const lab = useLab();
const step = story();

const named = (namespace: string): VmName => ({ namespace, name: 'vm' });
const [steady, stale, continuing, meddled] = [named('steady'), named('stale'), named('continuing'), named('meddled')];
const vms = [steady, stale, continuing, meddled];

const copyOf = async (vm: VmName, site: SiteName) => (await lab.cluster(site).get(drbdResources, vm))!;
const recordOf = async (vm: VmName) => (await lab.manager.get(protectionRequests, requestOf(vm)))!.status!.record!;
const causeOf = (request: FailoverRequest) => `${request.status?.phase}: ${JSON.stringify(request.status?.conditions)}`;

const untilReported = (vm: VmName, site: SiteName, fact: 'frozen' | 'diverged' | 'inSync') =>
  lab.cluster(site).until(drbdResources, vm, ({ status }) => status?.replica?.[fact]);

const untilAtRest = (vm: VmName) => lab.manager.until(protectionRequests, requestOf(vm), (request) => !unrest(request));

async function claimsOn(vm: VmName, site: SiteName) {
  const { volumes } = (await copyOf(vm, site)).spec;
  return volumes.map(({ backingClaim }) => `${vm.namespace}/${backingClaim}`);
}

const contentsOn = async (vm: VmName, site: SiteName) =>
  Promise.all((await claimsOn(vm, site)).map((claim) => lab.readClaim(site, claim)));

async function discard(vm: VmName, discardCluster: SiteName, epoch?: number) {
  const resolveDivergence = { discardCluster, epoch: epoch ?? (await recordOf(vm)).epoch };
  await lab.manager.patch(protectionRequests, requestOf(vm), { spec: { resolveDivergence } });
}

beforeAll(() =>
  Promise.all([
    lab.protectedVm('steady', { disks: 2 }),
    lab.protectedVm('stale', { disks: 2 }),
    lab.protectedVm('continuing', {}, { replicationConfig: { onPeerLoss: 'Continue' } }),
    lab.protectedVm('meddled'),
  ]),
);

step('a Primary whose disk fails goes on over the link, and its disk catches up once repaired', async () => {
  const [claim = ''] = await claimsOn(steady, 'cluster1');
  await lab.failClaim('cluster1', claim);
  await untilReason(lab, steady, 'DiskFailed');
  await lab.untilWriting(steady, 'cluster1');
  expect((await recordOf(steady)).grant).toBe(0);

  await lab.failClaim('cluster1', claim, false);
  await untilReported(steady, 'cluster1', 'inSync');
  await Promise.all(vms.map((vm) => (vm === continuing ? lab.untilProtected(vm) : untilAtRest(vm))));
  expect(await verdictOn(lab, steady, 'cluster1')).toEqual(INTACT);
});

step('without the link and the manager a VM stays frozen, unless its policy is Continue', async () => {
  await lab.stop('manager');
  await lab.cut('link');
  await untilReported(steady, 'cluster1', 'frozen');
  const { acknowledged } = await lab.auditVm(keyOf(steady));
  await lab.cluster1.until(drbdResources, continuing, ({ status }) => status?.replica?.connection === 'Connecting');
  for (let write = 0; write < 3; write++) await lab.untilWriting(continuing, 'cluster1');
  expect(await lab.auditVm(keyOf(steady))).toMatchObject({ acknowledged });
});

step('the manager lets a frozen VM go on alone, and says since when its replica is stale', async () => {
  await lab.start('manager');
  expect(await verdictOn(lab, steady, 'cluster1')).toEqual(INTACT);
  const { message } = await untilReason(lab, steady, 'ReplicaStale');
  expect(message).toContain(`stale since ${(await recordOf(steady)).staleSince}`);
});

step(
  'a replica that is made Primary by hand is a RoleConflict, and its data is kept until the user decides',
  async () => {
    const { node } = (await copyOf(meddled, 'cluster2')).status!.placement!;
    const drbdsetup = (verb: string, ...options: string[]) =>
      lab.runOnNode(node, 'drbdsetup', [verb, `sr-${vmId(meddled)}`, ...options]);
    expect(await drbdsetup('net-options', '0', '--fencing=dont-care')).toMatchObject({ exitCode: 0 });
    expect(await drbdsetup('primary')).toMatchObject({ exitCode: 0 });
    expect(await drbdsetup('net-options', '0', '--fencing=resource-and-stonith')).toMatchObject({ exitCode: 0 });
    const request = await lab.manager.untilPhase(protectionRequests, requestOf(meddled), 'Failed');
    expect(findCondition(request, 'Ready')).toMatchObject({ status: 'False', reason: 'RoleConflict' });

    expect(await drbdsetup('secondary')).toMatchObject({ exitCode: 0 });
    await untilReason(lab, meddled, 'Diverged');
    await discard(meddled, 'cluster2');
  },
);

step('a stale replica takes over only with acceptDataLoss', async () => {
  await lab.untilWriting(stale, 'cluster1');
  const { staleSince } = await recordOf(stale);
  await lab.powerOff('cluster1');
  const refused = await lab.tryFailover('stale', 'cluster2', { mode: 'unplanned' });
  expect(causeOf(refused)).toMatch(new RegExp(`^Failed.*stale since ${staleSince}.*acceptDataLoss`));
  expect(causeOf(await lab.tryFailover('continuing', 'cluster2', { mode: 'unplanned' }))).toMatch(/^Failed.*Continue/);
  expect(await recordOf(stale)).toMatchObject({ epoch: 1, active: 'cluster1' });

  await lab.failover('stale', 'cluster2', { mode: 'unplanned', acceptDataLoss: true });
  expect((await verdictOn(lab, stale, 'cluster2')).lost).toBeGreaterThan(0);
});

step(
  'the returning source never writes again, and keeps its data until the decision names it and the epoch',
  async () => {
    const kept = await contentsOn(stale, 'cluster1');
    await discard(stale, 'cluster1', 1);
    await lab.setSyncSpeed(0);
    await lab.heal('link');
    await lab.powerOn('cluster1');
    const { message } = await untilReason(lab, stale, 'Diverged');
    expect(message).toContain('{discardCluster: cluster1, epoch: 2}');

    await discard(stale, 'cluster2');
    await lab.manager.until(protectionRequests, requestOf(stale), (request) =>
      findCondition(request, 'Ready')?.message.includes('is not applied'),
    );
    expect((await copyOf(stale, 'cluster1')).status?.replica?.connection).toBe('StandAlone');
    expect(await contentsOn(stale, 'cluster1')).toEqual(kept);
    expect(await verdictOn(lab, stale, 'cluster2')).toMatchObject({ dualWriters: 0 });
    await discard(stale, 'cluster1');
  },
);

step('a sync that does not advance is reported, and every replica catches up once it does', async () => {
  await untilReason(lab, steady, 'SyncStalled');
  await lab.setSyncSpeed();
  await Promise.all([steady, stale, meddled].map(untilAtRest));
  await lab.untilProtected(continuing);
  for (const vm of [steady, continuing, meddled]) expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});

step('a source that is cut off, and still runs, is failed over without a lost write or a second writer', async () => {
  await lab.cut('cluster1');
  await untilReported(steady, 'cluster1', 'frozen');
  await lab.failover('steady', 'cluster2', { mode: 'unplanned' });
  expect(await verdictOn(lab, steady, 'cluster2')).toEqual(INTACT);

  await lab.heal('cluster1');
  await Promise.all([steady, stale, meddled].map(untilAtRest));
  await lab.untilProtected(continuing);
  expect((await copyOf(steady, 'cluster1')).status?.replica).toMatchObject({ role: 'Secondary', demotedEpoch: 2 });
  expect(await verdictOn(lab, steady, 'cluster2')).toEqual(INTACT);
});

step('a VM with the policy Continue makes a planned failover without loss', async () => {
  await lab.failover('continuing', 'cluster2');
  expect(await verdictOn(lab, continuing, 'cluster2')).toEqual(INTACT);
});

step('a source that loses power is failed over without a lost write', async () => {
  await lab.powerOff('cluster2');
  await lab.failover('steady', 'cluster1', { mode: 'unplanned' });
  expect(await verdictOn(lab, steady, 'cluster1')).toEqual(INTACT);
});

step('a stale VM that is in no group can be put in one, and moved, while its site is down', async () => {
  await lab.manager.delete(protectionGroups, inZone('continuing'));
  await lab.manager.until(protectionRequests, requestOf(continuing), ({ status }) => status?.phase !== 'Protected');
  for (const line of [
    'protect continuing/vm --from cluster2 --group rescue --timeout 2m',
    'failover rescue --to cluster1 --mode unplanned --accept-data-loss --yes',
  ])
    expect(await lab.manager.tsrctl([...line.split(' '), '-n', ZONE_NAMESPACE])).toMatchObject({ exitCode: 0 });
  await lab.untilWriting(continuing, 'cluster1');
});

step('with the record and the source both lost, nothing is taken for lossless', async () => {
  await lab.manager.patch(
    protectionRequests,
    requestOf(stale),
    { status: { record: null } },
    { subresource: 'status' },
  );
  await waitFor('the record to be recovered', async () => (await recordOf(stale)).unverified);
  const { message } = await untilReason(lab, stale, 'RecordLost');
  expect(message).toContain('cluster2 may know of a later failover');
  expect(causeOf(await lab.tryFailover('stale', 'cluster1', { mode: 'unplanned' }))).toMatch(/^Failed.*RecordLost/);
});

step('the source comes back, catches up unasked, and takes the VM again', async () => {
  await lab.powerOn('cluster2');
  await untilAtRest(steady);
  await lab.failover('steady', 'cluster2');
  expect(await verdictOn(lab, steady, 'cluster2')).toEqual(INTACT);
  await untilAtRest(stale);
  expect(await recordOf(stale)).toMatchObject({ epoch: 2, active: 'cluster2' });
  expect(await lab.audit()).toMatchObject({ dualWriters: 0 });
});
