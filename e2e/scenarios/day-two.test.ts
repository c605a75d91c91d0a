import {
  drbdResources,
  findCondition,
  frontendClaimName,
  LABELS,
  protectionRequests,
  protectionZones,
  vmId,
} from '@site-recovery/api';
import { nodes, persistentVolumeClaims, persistentVolumes, pods } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { addDisk, removeDisk } from '../harness/disk-changes.ts';
import {
  inZone,
  namespaceManifest,
  networkManifest,
  protectionRequestFor,
  requestOf,
  useLab,
  vmManifest,
  waitFor,
  ZONE_NAME,
} from '../harness/index.ts';
import { INTACT, recordCopy, untilNoTrace, untilReason, verdictOn } from '../harness/protection.ts';
import { addNetwork, addVolume } from '../harness/vm-edits.ts';
import { LAUNCHER_LABELS } from '../lab/pods/kubelet.ts';

const MIB = 2 ** 20;

const lab = useLab({ zoneSpec: { mappings: { networks: [{ cluster1: 'east', cluster2: 'west' }] } } });

const request = (vm) => lab.manager.get(protectionRequests, requestOf(vm));
const setRunStrategy = (vm, runStrategy) => lab.cluster1.patch(virtualMachines, vm, { spec: { runStrategy } });
const setZone = (spec) => lab.manager.patch(protectionZones, inZone(ZONE_NAME), { spec });
const instanceUid = async (vm, site = 'cluster1') =>
  (await lab.cluster(site).get(virtualMachineInstances, vm))?.metadata.uid;
const nodeOf = async (vm, site) => (await lab.cluster(site).get(drbdResources, vm)).status.placement?.node;
const diskStates = (versions, number) =>
  versions.map(({ status }) => status?.replica?.volumes.find((volume) => volume.number === number)?.disk);

/** Unprotects a VM that runs on cluster1, and checks that it is as it was, with all its data. */
async function expectCleanUnprotect(vm, original) {
  await lab.unprotect(vm);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
  await untilNoTrace(lab, vm);
  const { metadata, spec } = await lab.cluster1.get(virtualMachines, vm);
  expect([metadata.labels, metadata.annotations, spec]).toEqual([
    original.metadata.labels,
    original.metadata.annotations,
    original.spec,
  ]);
  const claims = await lab.cluster1.list(persistentVolumeClaims, { namespace: vm.namespace });
  expect(claims.map((claim) => claim.metadata.name)).toEqual(['vm-disk0']);
  const volume = await lab.cluster1.get(persistentVolumes, { name: claims[0].spec.volumeName });
  expect(volume.spec.persistentVolumeReclaimPolicy).toBe('Delete');
  expect(await lab.cluster2.get(virtualMachines, vm)).toBeUndefined();
  expect(await lab.cluster2.list(persistentVolumeClaims, { namespace: vm.namespace })).toEqual([]);
}

async function runningVm(namespace, options?) {
  const vm = await lab.createVm({ namespace, name: 'vm' }, options);
  return { vm, original: await lab.cluster1.get(virtualMachines, vm), uid: await instanceUid(vm) };
}

describe('changes to one VM', () => {
  test.concurrent('with restartPolicy Manual, the VM goes down only when its user stops it', async () => {
    const { vm, original, uid } = await runningVm('manual');
    await lab.manager.create(protectionRequests, protectionRequestFor(vm, { restartPolicy: 'Manual' }));
    await untilReason(lab, vm, 'RestartRequired');
    expect([(await request(vm)).status.phase, await instanceUid(vm)]).toEqual(['CreatingDRBD', uid]);
    await setRunStrategy(vm, 'Halted');
    await lab.untilProtected(vm);
    await setRunStrategy(vm, 'Always');
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);

    const protectedUid = await instanceUid(vm);
    await lab.manager.delete(protectionRequests, requestOf(vm));
    await untilReason(lab, vm, 'RestartRequired');
    expect(await instanceUid(vm)).toBe(protectedUid);
    await setRunStrategy(vm, 'Halted');
    await lab.manager.untilGone(protectionRequests, requestOf(vm));
    await setRunStrategy(vm, 'Always');
    await expectCleanUnprotect(vm, original);
  });

  test.concurrent('unprotecting before the restart leaves the VM running', async () => {
    const { vm, original, uid } = await runningVm('early');
    await lab.manager.create(protectionRequests, protectionRequestFor(vm, { restartPolicy: 'Manual' }));
    await untilReason(lab, vm, 'RestartRequired');
    await expectCleanUnprotect(vm, original);
    expect(await instanceUid(vm)).toBe(uid);
  });

  test.concurrent('unprotecting in the middle of the restart brings the VM back', async () => {
    const { vm, original } = await runningVm('midway');
    await lab.manager.create(protectionRequests, protectionRequestFor(vm));
    await waitFor('the VM to be changed', () => lab.cluster1.get(virtualMachines, vm), {
      until: ({ metadata }) => metadata.generation > 1,
      intervalMs: 20,
    });
    await expectCleanUnprotect(vm, original);
  });

  test.concurrent.each(['Block', 'Filesystem'])(
    'a %s disk grows on both sites, and the other is left alone',
    async (volumeMode) => {
      const vm = await lab.protectedVm(`grow-${volumeMode.toLowerCase()}`, { disks: 2, volumeMode });
      const { uid } = (await lab.untilRunning(vm, 'cluster1')).metadata;
      const recorded = await recordCopy(lab, vm, 'cluster2');
      const grow = { spec: { resources: { requests: { storage: '32Mi' } } } };
      await lab.cluster1.patch(persistentVolumeClaims, { ...vm, name: 'vm-disk1' }, grow);

      const size = (volumeMode === 'Block' ? 32 : 30) * MIB;
      for (const cluster of [lab.cluster1, lab.cluster2]) {
        await cluster.until(
          drbdResources,
          vm,
          ({ status }) => status.replica.volumes[1].sizeBytes === size && status.replica.inSync,
        );
      }
      expect(new Set(diskStates(await recorded(), 0))).toEqual(new Set(['UpToDate']));
      expect(await instanceUid(vm)).toBe(uid);
      await lab.untilProtected(vm);
      await lab.failover(vm.namespace, 'cluster2');
      expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
      await lab.unprotect(vm);
    },
  );

  test.concurrent('a disk is added and another removed, and the rest are not synced again', async () => {
    const vm = await lab.protectedVm('add-remove', { disks: 2 });
    const recorded = await recordCopy(lab, vm, 'cluster2');
    const replicated = (expected) => (resource) => resource.spec.volumes.map(({ disk }) => disk).join() === expected;
    await addDisk(lab, vm, 'extra');
    await lab.cluster2.until(virtualMachines, vm, ({ spec }) =>
      JSON.stringify(spec).includes(frontendClaimName('vm', 'extra')),
    );
    await lab.cluster2.until(drbdResources, vm, ({ status }) => status.replica.volumes[2]?.disk === 'UpToDate');
    await lab.untilProtected(vm);
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);

    await removeDisk(lab, vm, 1);
    for (const cluster of [lab.cluster1, lab.cluster2])
      await cluster.until(drbdResources, vm, replicated('disk0,extra'));
    await lab.cluster2.untilGone(persistentVolumeClaims, { ...vm, name: 'vm-disk1' });
    await lab.cluster1.until(persistentVolumeClaims, { ...vm, name: 'vm-disk1' }, ({ metadata }) => !metadata.labels);
    expect(diskStates(await recorded(), 0)).not.toContain('Inconsistent');

    await lab.untilProtected(vm);
    await lab.failover(vm.namespace, 'cluster2');
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
    await lab.unprotect(vm);
  });

  test.concurrent.each([
    ['client', []],
    ['server', ['--server-side']],
  ])('applying the original manifest %s-side changes nothing, before and after a failover', async (side, flags) => {
    const vm = { namespace: `git-${side}`, name: 'vm' };
    const manifest: any = vmManifest(vm, { disks: 0, instanceSpec: { evictionStrategy: 'LiveMigrate' } });
    const storage = { resources: { requests: { storage: '16Mi' } } };
    manifest.spec.dataVolumeTemplates = [{ metadata: { name: 'root' }, spec: { source: { blank: {} }, storage } }];
    addVolume(manifest, { name: 'root', dataVolume: { name: 'root' } });
    const apply = async (cluster) => {
      const { exitCode, stderr } = await cluster.kubectl(['apply', ...flags, '-f', '-'], {
        input: JSON.stringify(manifest),
      });
      expect([exitCode, exitCode === 0 ? '' : stderr]).toEqual([0, '']);
    };
    const expectNoChange = async () => {
      for (const cluster of [lab.cluster1, lab.cluster2]) {
        const before = await cluster.get(virtualMachines, vm);
        await apply(cluster);
        const { metadata, spec } = await cluster.get(virtualMachines, vm);
        expect([metadata.generation, metadata.labels, spec]).toEqual([
          before.metadata.generation,
          before.metadata.labels,
          before.spec,
        ]);
      }
    };
    addNetwork(manifest, 'east');
    await lab.cluster1.createAll(namespaceManifest(vm.namespace), networkManifest(vm.namespace, 'east'));
    await lab.cluster2.createAll(namespaceManifest(vm.namespace), networkManifest(vm.namespace, 'west'));
    await apply(lab.cluster1);
    await lab.untilRunning(vm, 'cluster1');
    await lab.protect(vm);
    await lab.createGroup(vm.namespace, [vm]);
    await expectNoChange();
    await lab.failover(vm.namespace, 'cluster2');
    await expectNoChange();
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
    await lab.cluster1.untilGone(virtualMachineInstances, vm);
  });
});

test('first syncs take turns, at the rate of the zone, and a VM is unprotected in the middle of one', async () => {
  await setZone({ replication: { maxConcurrentSyncs: 1, maxSyncRate: '40Mi' } });
  await lab.setSyncSpeed(0);
  const [first, second] = await Promise.all([runningVm('first'), runningVm('second')]);
  await lab.manager.create(protectionRequests, protectionRequestFor(first.vm));
  await lab.manager.until(protectionRequests, requestOf(first.vm), ({ status }) => status?.sync?.percent < 100);
  await lab.manager.create(protectionRequests, protectionRequestFor(second.vm));
  await untilReason(lab, second.vm, 'SyncQueued');
  expect(await instanceUid(second.vm)).toBe(second.uid);
  const config = await lab.readNodeFile(
    await nodeOf(first.vm, 'cluster1'),
    `/var/lib/site-recovery/sr-${vmId(first.vm)}.res`,
  );
  expect(config).toMatch(/c-max-rate 40960k?;/i);

  await expectCleanUnprotect(first.vm, first.original);
  await lab.setSyncSpeed();
  await setZone({ replication: null });
  await lab.untilProtected(second.vm);
  await expectCleanUnprotect(second.vm, second.original);
});

describe('nodes', () => {
  const vm = { namespace: 'nodes', name: 'vm' };
  const cordon = (site, name, unschedulable) => lab.cluster(site).patch(nodes, { name }, { spec: { unschedulable } });

  async function drain(site, node) {
    const { exitCode, stderr } = await lab
      .cluster(site)
      .kubectl(['drain', node, '--ignore-daemonsets', '--delete-emptydir-data', '--timeout=180s']);
    expect([exitCode, exitCode === 0 ? '' : stderr]).toEqual([0, '']);
  }

  async function untilMovedFrom(site, node) {
    const isElsewhere = ({ status: { placement, replica } }) =>
      placement && placement.node !== node && replica?.placement === placement.id && replica.inSync;
    await lab.cluster(site).until(drbdResources, vm, isElsewhere);
  }

  const mostOutOfSync = (versions) =>
    Math.max(
      ...versions.flatMap(
        ({ status }) => status.replica?.volumes.map(({ outOfSyncBytes = 0 }) => outOfSyncBytes) ?? [],
      ),
    );

  beforeAll(async () => lab.untilRunning(await lab.protectedVm(vm.namespace, { size: '64Mi' }), 'cluster1'));

  test("draining the replica's node moves the copy, with no freeze and no full sync", async () => {
    const [node, uid] = [await nodeOf(vm, 'cluster2'), await instanceUid(vm)];
    const recorded = await recordCopy(lab, vm, 'cluster1');
    await drain('cluster2', node);
    await untilMovedFrom('cluster2', node);
    await cordon('cluster2', node, null);
    await lab.untilProtected(vm);
    const versions = await recorded();
    expect(versions.filter(({ status }) => status.replica.frozen)).toEqual([]);
    expect(mostOutOfSync(versions)).toBeLessThan(32 * MIB);
    expect([await instanceUid(vm), await verdictOn(lab, vm, 'cluster1')]).toEqual([uid, INTACT]);
  });

  test('draining the active node waits for a resync, and then moves the VM with its copy', async () => {
    const node = await nodeOf(vm, 'cluster1');
    await lab.setSyncSpeed(0);
    await lab.cut('link');
    await lab.manager.until(protectionRequests, requestOf(vm), ({ status }) => status.record.grant > 0);
    await lab.untilWriting(vm, 'cluster1');
    await lab.heal('link');
    await lab.cluster2.until(drbdResources, vm, ({ status }) => status.replica.volumes[0].disk === 'Inconsistent');

    const recorded = await recordCopy(lab, vm, 'cluster1');
    const draining = drain('cluster1', node);
    await lab.cluster1.until(virtualMachines, vm, ({ status }) => status.printableStatus === 'ErrorUnschedulable');
    // By the time that the sync counts as stalled, nothing else can be holding the drain up.
    const waiting = await lab.cluster1.until(
      drbdResources,
      vm,
      ({ status }) => status.replica.problem?.reason === 'SyncStalled',
    );
    expect([waiting.status.placement.node, findCondition(waiting, 'Placed').reason]).toEqual([node, 'Releasing']);

    await lab.setSyncSpeed();
    await draining;
    await untilMovedFrom('cluster1', node);
    await cordon('cluster1', node, null);
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
    expect(mostOutOfSync(await recorded())).toBeLessThan(32 * MIB);
    await lab.untilProtected(vm);
  });

  test('a second pod of the VM, on another node and not for a migration, is not let at the disks', async () => {
    const [node, uid] = [await nodeOf(vm, 'cluster1'), await instanceUid(vm)];
    const nodeName = (await lab.cluster1.list(nodes))
      .map(({ metadata }) => metadata.name)
      .find((name) => name !== node);
    // The guard admits a VMI's pod, and KubeVirt leaves alone one that the VMI does not control.
    const ownerReferences = [{ apiVersion: 'kubevirt.io/v1', kind: 'VirtualMachineInstance', name: vm.name, uid }];
    const { metadata } = await lab.cluster1.create(pods, {
      metadata: {
        ...vm,
        name: 'pinned',
        ownerReferences,
        labels: { ...LAUNCHER_LABELS, [LABELS.protected]: vmId(vm) },
      },
      spec: {
        nodeName,
        containers: [{ name: 'compute', image: 'lab.invalid/virt-launcher' }],
        volumes: [{ name: 'disk0', persistentVolumeClaim: { claimName: frontendClaimName(vm.name, 'disk0') } }],
      },
    });
    const { status } = await lab.cluster1.until(drbdResources, vm, (resource) => resource.status?.visits);
    expect(status?.visits?.map((visit) => visit.node)).toEqual([node]);
    await lab.cluster1.delete(pods, metadata, { gracePeriodSeconds: 0 });
    await lab.cluster1.until(drbdResources, vm, (resource) => !resource.status?.visits);
    expect([await instanceUid(vm), await verdictOn(lab, vm, 'cluster1')]).toEqual([uid, INTACT]);
  });

  test("a dead node's copy moves only once the node is fenced", async () => {
    const node = await nodeOf(vm, 'cluster1');
    await lab.powerOff(node);
    await lab.cluster2.until(drbdResources, vm, ({ status }) => status.replica.connection !== 'Connected');
    await lab.cluster1.until(nodes, { name: node }, ({ status }) =>
      status.conditions.some(({ type, status }) => type === 'Ready' && status !== 'True'),
    );
    expect(await nodeOf(vm, 'cluster1')).toBe(node);

    const taints = [{ key: 'node.kubernetes.io/out-of-service', value: 'nodeshutdown', effect: 'NoExecute' }];
    await lab.cluster1.patch(nodes, { name: node }, { spec: { taints } });
    await untilMovedFrom('cluster1', node);
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
    await lab.untilProtected(vm);
  });

  test('with its first site abandoned, a VM that has failed over is unprotected with its data', async () => {
    await lab.powerOff('cluster1');
    await lab.failover(vm.namespace, 'cluster2', { mode: 'unplanned' });
    await lab.untilWriting(vm, 'cluster2');
    await lab.manager.jsonPatch(protectionZones, inZone(ZONE_NAME), [
      { op: 'add', path: '/spec/clusters/0/abandoned', value: true },
    ]);
    await lab.unprotect(vm);
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
    await untilNoTrace(lab, vm, ['cluster2']);
    const { spec } = await lab.cluster2.get(virtualMachines, vm);
    expect(spec.template.spec.volumes).toEqual([{ name: 'disk0', persistentVolumeClaim: { claimName: 'vm-disk0' } }]);
  });
});
