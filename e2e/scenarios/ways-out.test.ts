// No way out of a protection deletes or discards the last copy of a write.
import {
  drbdResources,
  endings,
  failoverRequests,
  findCondition,
  LABELS,
  metadataClaimName,
  protectionRequests,
} from '@site-recovery/api';
import { events, nodes, persistentVolumeClaims, persistentVolumes } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import {
  claimManifest,
  failoverRequestFor,
  protectionRequestFor,
  requestOf,
  useLab,
  virtctl,
  waitFor,
  ZONE_NAMESPACE,
} from '../harness/index.ts';
import { INTACT, untilReason, verdictOn } from '../harness/protection.ts';

const lab = useLab();

/** Resolves to the last write on a claim, once that is the user's own and has been announced. */
async function untilKept(vm, name, site: 'cluster1' | 'cluster2' = 'cluster2') {
  const claim = { ...vm, name };
  const { metadata } = await lab
    .cluster(site)
    .until(persistentVolumeClaims, claim, (kept) => !kept.metadata.labels?.[LABELS.protected]);
  expect([metadata.deletionTimestamp, metadata.labels?.[LABELS.copy]]).toEqual([undefined, undefined]);
  const isNamed = ({ reason, message }) => reason === 'ReplicaKept' && message.includes(`${vm.namespace}/${name}`);
  await waitFor('the Event', async () => (await lab.manager.list(events, { namespace: ZONE_NAMESPACE })).some(isNamed));
  const status = async () => (await lab.manager.tsrctl(['status', '-n', ZONE_NAMESPACE])).stdout;
  await waitFor('tsrctl status to name it', status, {
    until: (text) => text.includes(`${vm.namespace}/${name} on ${site}`),
  });
  return (await lab.readClaim(site, `${vm.namespace}/${name}`)).lastWrite;
}

const untilAdvised = (vm, advice: RegExp) =>
  lab.manager.until(protectionRequests, requestOf(vm), (request) =>
    advice.test(findCondition(request, 'Ready').message),
  );

async function endingOn(site, vm, name = 'vm-disk0') {
  const { spec } = await lab.cluster(site).get(persistentVolumeClaims, { ...vm, name });
  return endings.read((await lab.cluster(site).get(persistentVolumes, { name: spec.volumeName })).metadata);
}

async function unprotectWithoutManager(vm) {
  await lab.stop('manager');
  const { exitCode, stderr } = await lab.cluster1.tsrctl([
    'emergency',
    'unprotect',
    `${vm.namespace}/vm`,
    '--accept-risk',
  ]);
  expect([exitCode, exitCode === 0 ? '' : stderr]).toEqual([0, '']);
  await lab.start('manager');
  const probe = failoverRequestFor(vm.namespace, 'cluster2');
  await waitFor("the manager's webhooks", () => lab.manager.create(failoverRequests, probe, { dryRun: true }));
}

async function failDisk(vm, claim) {
  await lab.untilWriting(vm, 'cluster1');
  await lab.failClaim('cluster1', `${vm.namespace}/${claim}`);
  await untilReason(lab, vm, 'DiskFailed');
  await lab.untilWriting(vm, 'cluster1');
}

describe('with a failed disk', () => {
  test.concurrent('taking it out of the VM keeps its replica, which the VM gets back as the manual says', async () => {
    const vm = await lab.protectedVm('removed', { disks: 2 });
    const { domain } = (await lab.cluster1.get(virtualMachines, vm)).spec.template.spec;
    await failDisk(vm, 'vm-disk1');
    const paths = ['/spec/template/spec/domain/devices/disks/1', '/spec/template/spec/volumes/1'];
    await lab.cluster1.jsonPatch(
      virtualMachines,
      vm,
      paths.map((path) => ({ op: 'remove', path })),
    );
    await virtctl(lab.cluster1, 'restart', vm);
    expect(await untilKept(vm, 'vm-disk1')).toBeGreaterThan(0);
    const endingsOfDisk = ['cluster1', 'cluster2'].map((site) =>
      waitFor(`the ending on ${site}`, () => endingOn(site, vm, 'vm-disk1')),
    );
    expect(await Promise.all(endingsOfDisk)).toMatchObject([
      { role: 'Active', mayBeBehind: true },
      { role: 'Replica' },
    ]);

    await lab.untilProtected(vm);
    await lab.failover(vm.namespace, 'cluster2');
    await lab.untilProtected(vm);
    await lab.cluster1.delete(persistentVolumeClaims, { ...vm, name: 'vm-disk1' });
    await lab.manager.patch(protectionRequests, requestOf(vm), { spec: { disks: [{ name: 'disk1' }] } });
    const values = [domain.devices.disks[1], { name: 'disk1', persistentVolumeClaim: { claimName: 'vm-disk1' } }];
    const additions = paths.map((path, index) => ({ op: 'add' as const, path, value: values[index] }));
    await waitFor('the guard to know of the disk', () => lab.cluster2.jsonPatch(virtualMachines, vm, additions));
    await lab.cluster1.until(drbdResources, vm, ({ spec, status }) => spec.volumes[1]?.attach && status.replica.inSync);
    await lab.untilProtected(vm);
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  });

  test.concurrent('a request that is being deleted fails over as it advises, and ends on the other site', async () => {
    const vm = await lab.protectedVm('deleted');
    await failDisk(vm, 'vm-disk0');
    await lab.manager.delete(protectionRequests, requestOf(vm));
    await untilAdvised(vm, /cannot go back.*mode unplanned/);
    await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned' });
    await lab.manager.untilGone(protectionRequests, requestOf(vm));
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  });

  test.concurrent(
    'a request that is being deleted ends here once the disk is repaired, as it also advises',
    async () => {
      const vm = await lab.protectedVm('repaired');
      await failDisk(vm, 'vm-disk0');
      await lab.manager.delete(protectionRequests, requestOf(vm));
      await untilAdvised(vm, /cannot go back.*Repair them/);
      await lab.failClaim('cluster1', 'repaired/vm-disk0', false);
      await lab.manager.untilGone(protectionRequests, requestOf(vm));
      expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
    },
  );

  test.concurrent('a disk is excluded only after the failover that status advises, and so loses nothing', async () => {
    const vm = await lab.protectedVm('excluded', { disks: 2 });
    await failDisk(vm, 'vm-disk1');
    await lab.manager.patch(protectionRequests, requestOf(vm), {
      spec: { disks: [{ name: 'disk1', policy: 'Exclude' }] },
    });
    await untilAdvised(vm, /disk1 cannot go back.*mode unplanned/);
    await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned' });
    await lab.failClaim('cluster1', 'excluded/vm-disk1', false);
    await lab.cluster2.until(drbdResources, vm, ({ spec }) => spec.volumes.length === 1);
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  });
});

describe('with sound disks', () => {
  test.concurrent("each site's volume says how its protection ended, until it is protected again", async () => {
    const vm = await lab.protectedVm('ended');
    await lab.failover(vm.namespace, 'cluster2');
    const { lineage } = (await lab.untilProtected(vm)).status.record;
    await lab.unprotect(vm);
    expect([await endingOn('cluster1', vm), await endingOn('cluster2', vm)]).toMatchObject([
      { lineage, epoch: 2, role: 'Replica' },
      { lineage, epoch: 2, role: 'Active' },
    ]);
    await lab.cluster1.delete(virtualMachines, vm);
    await lab.cluster1.delete(persistentVolumeClaims, { ...vm, name: 'vm-disk0' });
    await lab.cluster1.untilGone(persistentVolumeClaims, { ...vm, name: 'vm-disk0' });
    expect((await lab.protect(vm, { sourceCluster: 'cluster2' })).status.record.lineage).not.toBe(lineage);
    expect(await endingOn('cluster2', vm)).toBeUndefined();
  });

  test.concurrent('what the VM wrote to an excluded disk on the other site is kept, and nothing else is', async () => {
    const vm = await lab.protectedVm('scratch', { disks: 2 }, { disks: [{ name: 'disk1', policy: 'Exclude' }] });
    await lab.failover(vm.namespace, 'cluster2');
    await waitFor('a write', async () => (await lab.readClaim('cluster2', 'scratch/vm-disk1')).lastWrite);
    await lab.untilProtected(vm);
    await lab.failover(vm.namespace, 'cluster1');
    await lab.untilProtected(vm);
    await lab.unprotect(vm);
    expect(await untilKept(vm, 'vm-disk1')).toBeGreaterThan(0);
    await lab.cluster2.untilGone(persistentVolumeClaims, { ...vm, name: 'vm-disk0' });
  });
});

test('the replica is kept if the active claim is made anew while the replica is being let go', async () => {
  const vm = await lab.protectedVm('remade');
  const claim = { ...vm, name: 'vm-disk0' };
  await lab.untilWriting(vm, 'cluster1');
  await lab.stop('agent', { cluster: 'cluster2' });
  await lab.manager.delete(protectionRequests, requestOf(vm));
  await lab.cluster2.until(drbdResources, vm, ({ metadata }) => metadata.deletionTimestamp);
  await lab.cluster1.delete(virtualMachines, vm);
  await lab.cluster1.delete(persistentVolumeClaims, claim);
  await lab.cluster1.untilGone(persistentVolumeClaims, claim);
  await lab.cluster1.createAll(claimManifest(claim));
  await lab.start('agent');
  expect(await untilKept(vm, claim.name)).toBeGreaterThan(0);
});

test('with a failed disk and a replica in its first sync, unprotecting ends and deletes nothing', async () => {
  await lab.setSyncSpeed(0);
  const vm = await lab.createVm({ namespace: 'half-synced', name: 'vm' });
  await lab.manager.create(protectionRequests, protectionRequestFor(vm));
  await lab.cluster2.until(
    drbdResources,
    vm,
    ({ status }) => status?.replica?.volumes[0]?.replication === 'SyncTarget',
  );
  await lab.failClaim('cluster1', 'half-synced/vm-disk0');
  await untilReason(lab, vm, 'DiskFailed');
  await lab.unprotect(vm);
  await lab.setSyncSpeed();
  await untilKept(vm, 'vm-disk0');
  await lab.failClaim('cluster1', 'half-synced/vm-disk0', false);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});

test('a request that goes without its finalizer, before DRBD has a disk, leaves nothing on either site', async () => {
  const vm = await lab.createVm({ namespace: 'vanished', name: 'vm' });
  await lab.manager.create(protectionRequests, protectionRequestFor(vm, { restartPolicy: 'Manual' }));
  await untilReason(lab, vm, 'RestartRequired');
  await lab.cluster2.until(drbdResources, vm);
  await lab.cut('manager');
  await lab.manager.delete(protectionRequests, requestOf(vm));
  await lab.manager.patch(protectionRequests, requestOf(vm), { metadata: { finalizers: null } });
  await lab.heal('manager');
  const ours = { namespace: vm.namespace, labelSelector: LABELS.protected };
  const lists = () =>
    [lab.cluster1, lab.cluster2].flatMap((site) => [
      site.list(drbdResources, ours),
      site.list(persistentVolumeClaims, ours),
      site.list(virtualMachines, ours),
    ]);
  await waitFor('nothing to be left', async () => (await Promise.all(lists())).flat().length === 0);
  expect(await lab.cluster2.list(persistentVolumeClaims, { namespace: vm.namespace })).toEqual([]);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});

test('a VM whose DRBD metadata is gone is unprotected as status advises, with what it wrote alone', async () => {
  const vm = await lab.protectedVm('no-metadata');
  await lab.cut('link');
  const { status } = await lab.cluster1.until(drbdResources, vm, ({ status }) => status.replica.mayBeAhead);
  await lab.untilWriting(vm, 'cluster1');
  await lab.powerOff(status.placement.node);
  await lab.wipeClaim('cluster1', `${vm.namespace}/${metadataClaimName('vm', 'disk0')}`);
  await lab.powerOn(status.placement.node);
  await untilAdvised(vm, /metadata of disk disk0 is gone.*unprotect the VM/);
  await lab.unprotect(vm);
  await lab.heal('link');
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});

test('a request that waits for a silent agent fails over as it advises, and ends on the other site', async () => {
  const vm = await lab.protectedVm('silent');
  await lab.untilWriting(vm, 'cluster1');
  await lab.stop('agent', { cluster: 'cluster1' });
  await lab.manager.delete(protectionRequests, requestOf(vm));
  await untilAdvised(vm, /It is silent.*mode unplanned/);
  const { node } = (await lab.cluster1.get(drbdResources, vm)).status.placement;
  await lab.powerOff(node);
  await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned' });
  await lab.start('agent');
  await lab.powerOn(node);
  await lab.manager.untilGone(protectionRequests, requestOf(vm));
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
});

test('after an emergency unprotect, deleting the request keeps the replica, as status advises', async () => {
  const vm = await lab.protectedVm('left-behind');
  await lab.untilWriting(vm, 'cluster1');
  await unprotectWithoutManager(vm);
  await untilAdvised(vm, /delete this request, which keeps the replica/);
  await lab.unprotect(vm);
  expect(await untilKept(vm, 'vm-disk0')).toBeGreaterThan(0);
  expect(await endingOn('cluster1', vm)).toMatchObject({ role: 'Active' });
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});

test('after an emergency unprotect, a failover is refused until the loss is accepted, and keeps the plain disks', async () => {
  const vm = await lab.protectedVm('emergency');
  await unprotectWithoutManager(vm);
  expect((await untilReason(lab, vm, 'CopyMissing')).message).toContain('acceptDataLoss');

  const refused = await lab.tryFailover(vm.namespace, 'cluster2', { mode: 'unplanned' });
  expect([refused.status.phase, findCondition(refused, 'Completed').reason]).toEqual(['Failed', 'ReplicaStale']);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);

  await virtctl(lab.cluster1, 'stop', vm);
  await lab.cluster1.until(virtualMachines, vm, ({ status }) => !status.created);
  await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned', acceptDataLoss: true });
  expect((await verdictOn(lab, vm, 'cluster2')).dualWriters).toBe(0);

  expect(await untilKept(vm, 'vm-disk0', 'cluster1')).toBeGreaterThan(0);
  await untilAdvised(vm, /vm-disk0 already exists on cluster1.*may hold writes that exist nowhere else/);
  await lab.cluster1.delete(persistentVolumeClaims, { ...vm, name: 'vm-disk0' });
  await untilAdvised(vm, /VirtualMachine vm already exists on cluster1/);
  await lab.cluster1.delete(virtualMachines, vm);
  await lab.untilProtected(vm);
});

test('a decision from an earlier protection discards nothing, and the one that status advises does', async () => {
  const resolveDivergence = { discardCluster: 'cluster1', epoch: 2 };
  const vm = await lab.protectedVm('decided', {}, { resolveDivergence });
  await lab.cut('link');
  await lab.manager.until(protectionRequests, requestOf(vm), ({ status }) => status.record.grant > 0);
  await lab.cluster1.until(drbdResources, vm, ({ status }) => status.replica.mayBeAhead);
  await lab.untilWriting(vm, 'cluster1');
  await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned', acceptDataLoss: true });
  await lab.heal('link');

  const { message } = await untilReason(lab, vm, 'Diverged');
  expect((await lab.cluster1.get(drbdResources, vm)).spec.discardEpoch).toBeUndefined();
  const [, lineage] = /older than this divergence.*epoch: 2, lineage: ([\w-]+)\}/.exec(message);
  await lab.manager.patch(protectionRequests, requestOf(vm), { spec: { resolveDivergence: { lineage } } });
  await lab.untilProtected(vm);
});

test('unprotecting a VM whose node has gone with its disks keeps the replica, and the VM starts from it', async () => {
  const vm = await lab.protectedVm('orphaned', { storageClassName: 'node-local' });
  await lab.untilWriting(vm, 'cluster1');
  const name = (await lab.cluster1.get(drbdResources, vm)).status.placement.node;
  await lab.powerOff(name);
  const { metadata, spec, status } = await lab.cluster1.get(nodes, { name });
  await lab.cluster1.delete(nodes, { name });
  await lab.unprotect(vm);
  expect(await untilKept(vm, 'vm-disk0')).toBeGreaterThan(0);
  await virtctl(lab.cluster2, 'start', vm);
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  await lab.cluster1.create(nodes, { metadata: { name, labels: metadata.labels }, spec, status });
  await lab.powerOn(name);
});
