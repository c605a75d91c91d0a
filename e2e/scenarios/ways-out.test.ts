// No way out of a protection deletes or discards the last copy of a write.
import { drbdResources, failoverRequests, findCondition, LABELS, protectionRequests } from '@site-recovery/api';
import { events, nodes, persistentVolumeClaims } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import { failoverRequestFor, requestOf, useLab, virtctl, waitFor, ZONE_NAMESPACE } from '../harness/index.ts';
import { INTACT, untilReason, verdictOn } from '../harness/protection.ts';

const lab = useLab();

/** Resolves to the last write on a claim of cluster2, once that is the user's own and has been announced. */
async function untilKept(vm, name) {
  const claim = { ...vm, name };
  const { metadata } = await lab.cluster2.until(
    persistentVolumeClaims,
    claim,
    (kept) => !kept.metadata.labels?.[LABELS.protected],
  );
  expect([metadata.deletionTimestamp, metadata.labels?.[LABELS.copy]]).toEqual([undefined, undefined]);
  const isNamed = ({ reason, message }) => reason === 'ReplicaKept' && message.includes(`${vm.namespace}/${name}`);
  await waitFor('the Event', async () => (await lab.manager.list(events, { namespace: ZONE_NAMESPACE })).some(isNamed));
  const status = async () => (await lab.manager.tsrctl(['status', '-n', ZONE_NAMESPACE])).stdout;
  await waitFor('tsrctl status to name it', status, {
    until: (text) => text.includes(`${vm.namespace}/${name} on cluster2`),
  });
  return (await lab.readClaim('cluster2', `${vm.namespace}/${name}`)).lastWrite;
}

async function failDisk(vm, claim) {
  await lab.untilWriting(vm, 'cluster1');
  await lab.failClaim('cluster1', `${vm.namespace}/${claim}`);
  await untilReason(lab, vm, 'DiskFailed');
  await lab.untilWriting(vm, 'cluster1');
}

describe('with a failed disk', () => {
  test.concurrent('taking it out of the VM keeps its replica', async () => {
    const vm = await lab.protectedVm('removed', { disks: 2 });
    await failDisk(vm, 'vm-disk1');
    const paths = ['/spec/template/spec/domain/devices/disks/1', '/spec/template/spec/volumes/1'];
    await lab.cluster1.jsonPatch(
      virtualMachines,
      vm,
      paths.map((path) => ({ op: 'remove', path })),
    );
    await virtctl(lab.cluster1, 'restart', vm);
    expect(await untilKept(vm, 'vm-disk1')).toBeGreaterThan(0);
  });

  test.concurrent('a request that is being deleted fails over as it advises, and ends on the other site', async () => {
    const vm = await lab.protectedVm('deleted');
    await failDisk(vm, 'vm-disk0');
    await lab.manager.delete(protectionRequests, requestOf(vm));
    await lab.manager.until(protectionRequests, requestOf(vm), (request) =>
      /cannot go back.*mode unplanned/.test(findCondition(request, 'Ready').message),
    );
    await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned' });
    await lab.manager.untilGone(protectionRequests, requestOf(vm));
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  });
});

test('after an emergency unprotect, a failover is refused until the loss is accepted', async () => {
  const vm = await lab.protectedVm('emergency');
  await lab.stop('manager');
  const { exitCode, stderr } = await lab.cluster1.tsrctl(['emergency', 'unprotect', 'emergency/vm', '--accept-risk']);
  expect([exitCode, exitCode === 0 ? '' : stderr]).toEqual([0, '']);
  await lab.start('manager');
  expect((await untilReason(lab, vm, 'CopyMissing')).message).toContain('acceptDataLoss');
  const probe = failoverRequestFor(vm.namespace, 'cluster2');
  await waitFor("the manager's webhooks", () => lab.manager.create(failoverRequests, probe, { dryRun: true }));

  const refused = await lab.tryFailover(vm.namespace, 'cluster2', { mode: 'unplanned' });
  expect([refused.status.phase, findCondition(refused, 'Completed').reason]).toEqual(['Failed', 'ReplicaStale']);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);

  await virtctl(lab.cluster1, 'stop', vm);
  await lab.cluster1.until(virtualMachines, vm, ({ status }) => !status.created);
  await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned', acceptDataLoss: true });
  expect((await verdictOn(lab, vm, 'cluster2')).dualWriters).toBe(0);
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
  await lab.cluster1.delete(nodes, { name });
  await lab.unprotect(vm);
  expect(await untilKept(vm, 'vm-disk0')).toBeGreaterThan(0);
  await virtctl(lab.cluster2, 'start', vm);
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
});
