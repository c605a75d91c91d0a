// Nodes and storage that are not as DRBD needs them.
import { drbdResources, findCondition, holderPodName, protectionRequests, protectionZones } from '@site-recovery/api';
import { pods } from '@site-recovery/kube';
import { inZone, protectionRequestFor, useLab, ZONE_NAME } from '../harness/index.ts';
import { INTACT, untilReason, verdictOn } from '../harness/protection.ts';
import { kubeletPath } from '../lab/machines/machines.ts';
import { storageClassOffering } from '../lab/storage/limits.ts';

const HELPER = '/sys/module/drbd/parameters/usermode_helper';

const lab = useLab({ zoneSpec: { mappings: { storageClasses: [{ cluster1: 'small', cluster2: 'large' }] } } });

test.concurrent("the zone names a node whose usermode_helper is set, and the node's agent works on", async () => {
  const nodes = (await lab.nodes()).filter(({ site }) => site === 'cluster2');
  const untilNodesReady = async (status: string) => {
    const isSo = (zone: any) => findCondition(zone, 'NodesReady')?.status === status;
    return findCondition(await lab.manager.until(protectionZones, inZone(ZONE_NAME), isSo), 'NodesReady')!;
  };
  for (const { name } of nodes) await lab.writeNodeFile(name, HELPER, '/usr/local/bin/absent\n');
  const { reason, message } = await untilNodesReady('False');
  expect(reason).toBe('UsermodeHelperEnabled');
  expect(message).toMatch(/node cluster2-node\d.*"\/usr\/local\/bin\/absent".*echo -n disabled > \/sys\/module/);

  const vm = await lab.protectedVm('helper');
  await lab.failover('helper', 'cluster2');
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);

  for (const { name } of nodes) await lab.writeNodeFile(name, HELPER, 'disabled\n');
  await untilNodesReady('True');
});

test.concurrent('a first sync leaves a disk.img on the replica sparse', async () => {
  const vm = await lab.protectedVm('sparse', { volumeMode: 'Filesystem', size: '64Mi' });
  await lab.untilWriting(vm, 'cluster1');
  const { node, volumes } = (await lab.cluster2.get(drbdResources, vm))!.status!.placement!;
  const image = kubeletPath({ node, podUid: volumes[0].holderUid, volume: volumes[0].backingVolume }, 'Filesystem');
  const { stdout } = await lab.runOnNode(node, 'stat', ['-c', '%b %s', `${image}/disk.img`]);
  const [blocks, bytes] = stdout.split(' ').map(Number);
  expect(blocks).toBeGreaterThan(0);
  expect(blocks * 512).toBeLessThan(bytes / 4);
});

test.concurrent(
  "a VM whose replica's storage has another sector size is left running until its class is mapped to one that fits",
  async () => {
    await lab.cluster1.createAll(storageClassOffering('small', {}));
    await lab.cluster2.createAll({ ...storageClassOffering('large', {}), parameters: { sectorBytes: '4096' } });
    const vm = await lab.createVm({ namespace: 'sectors', name: 'vm' }, { storageClassName: 'small' });
    const instance = await lab.untilRunning(vm, 'cluster1');

    await lab.manager.create(protectionRequests, protectionRequestFor(vm));
    const { message } = await untilReason(lab, vm, 'SectorSizeMismatch');
    expect(message).toMatch(/disk0 has 512-byte sectors.*4096-byte sectors.*Map its storage class/);
    for (const cluster of [lab.cluster1, lab.cluster2]) {
      expect((await cluster.get(drbdResources, vm))!.status!.replica!.role).toBeUndefined();
    }

    expect((await lab.untilRunning(vm, 'cluster1')).metadata.uid).toBe(instance.metadata.uid);

    await lab.cluster2.createAll(storageClassOffering('fitting', {}));
    await lab.manager.patch(protectionZones, inZone(ZONE_NAME), {
      spec: { mappings: { storageClasses: [{ cluster1: 'small', cluster2: 'fitting' }] } },
    });
    await lab.untilProtected(vm);
    await lab.untilWriting(vm, 'cluster1');
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
  },
);

describe('with the manager stopped', () => {
  afterAll(() => lab.start('manager'));

  test('a replica whose evicted holder ends with a reboot comes up again, so that its VM thaws', async () => {
    const vm = await lab.protectedVm('rebooted', { disks: 2 });
    const { cluster2 } = lab;
    const { node, id } = (await cluster2.get(drbdResources, vm))!.status!.placement!;
    const holder = { namespace: vm.namespace, name: holderPodName(vm.name, 'disk0') };
    await lab.stop('manager');
    await cluster2.delete(pods, holder);
    await cluster2.until(drbdResources, vm, ({ status }) => status?.placement?.releaseRequested);
    await lab.powerOff(node);
    await cluster2.delete(pods, holder, { gracePeriodSeconds: 0 });
    await lab.cluster1.until(drbdResources, vm, ({ status }) => status?.replica?.frozen);

    await lab.powerOn(node);
    await lab.cluster1.until(drbdResources, vm, ({ status }) => status?.replica?.inSync);
    await lab.untilWriting(vm, 'cluster1');

    await lab.start('manager');
    await cluster2.until(drbdResources, vm, ({ status }) => status?.placement && status.placement.id !== id);
    await lab.untilProtected(vm);
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
  });
});
