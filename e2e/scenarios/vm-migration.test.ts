// Protected VMs move between the nodes of a site, and their disks change while they run.
import { beforeAll, describe, expect, test } from '@jest/globals';
import {
  drbdResources,
  frontendClaimName,
  frontendDevicePath,
  parseQuantity,
  protectionRequests,
} from '@site-recovery/api';
import { events, keyOf, nodes, persistentVolumeClaims } from '@site-recovery/kube';
import { storageProfiles, virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import {
  claimManifest,
  LOCAL_STORAGE_CLASS,
  NETWORK_STORAGE_CLASS,
  plugging,
  requestOf,
  SCENARIO_KUBEVIRT,
  story,
  useLab,
  virtctl,
  vmWithDisks,
  waitFor,
  type SiteName,
  type VmName,
} from '../harness/index.ts';
import { migrate, nodeOfGuest, startMigration, untilCopyIsOn } from '../harness/migrations.ts';
import { cordon, drain } from '../harness/nodes.ts';
import { INTACT, recordCopy, untilNoTrace, untilReason, verdictOn } from '../harness/protection.ts';

const lab = useLab();
const MIB = 2 ** 20;
const MIGRATES = { shared: true, instanceSpec: { evictionStrategy: 'LiveMigrate' } };
/** Its claims are ReadWriteMany, but the volumes stay on one node. */
const STAYS_BEHIND = { ...MIGRATES, storageClassName: LOCAL_STORAGE_CLASS };

const runOf = async (vm: VmName, site: SiteName = 'cluster1') => (await lab.untilRunning(vm, site)).metadata.uid;
const copyNodeOf = async (vm: VmName, site: SiteName) =>
  (await lab.cluster(site).get(drbdResources, vm))!.status!.placement!.node;

const untilEvent = (vm: VmName, reason: string) =>
  waitFor(`the Event ${reason}`, async () =>
    (await lab.manager.list(events, { namespace: requestOf(vm).namespace })).some(
      (event) => event.reason === reason && event.involvedObject.name === requestOf(vm).name,
    ),
  );

async function migrateWithCopy(vm: VmName, site: SiteName = 'cluster1') {
  const node = await migrate(lab.cluster(site), vm);
  await untilCopyIsOn(lab.cluster(site), vm, node);
  return node;
}

async function end(vm: VmName, site: SiteName) {
  await lab.unprotect(vm);
  expect(await verdictOn(lab, vm, site)).toEqual(INTACT);
  await untilNoTrace(lab, vm);
  await lab.cluster(site).delete(virtualMachines, vm);
}

// Nothing else shows that the class of a Filesystem claim can share the Block volume of its metadata too.
beforeAll(async () => {
  for (const site of [lab.cluster1, lab.cluster2]) {
    const { metadata } = await site.create(storageProfiles, {
      metadata: { name: NETWORK_STORAGE_CLASS },
      spec: {},
    } as any);
    const claimPropertySets = ['Block', 'Filesystem'].map((volumeMode) => ({
      volumeMode,
      accessModes: ['ReadWriteMany', 'ReadWriteOnce'],
    }));
    await site.patch(storageProfiles, metadata, { status: { claimPropertySets } }, { subresource: 'status' });
  }
});

describe('side by side', () => {
  test.concurrent.each(['Block', 'Filesystem'] as const)(
    'a VM on %s claims migrates there and back, with its copy, no restart and no full resync',
    async (volumeMode) => {
      const vm = await lab.protectedVm(volumeMode.toLowerCase(), { ...MIGRATES, volumeMode, disks: 2 });
      await untilReason(lab, vm, 'LiveMigratable', 'LiveMigratable');
      const { metadata, spec, status } = await lab.untilRunning(vm, 'cluster1');
      expect(spec.evictionStrategy).toBe('LiveMigrate');
      const replica = await recordCopy(lab, vm, 'cluster2');

      await virtctl(lab.cluster1, 'migrate', vm);
      const moved = await lab.cluster1.until(
        virtualMachineInstances,
        vm,
        (vmi) => vmi.status?.nodeName !== status?.nodeName,
      );
      await untilCopyIsOn(lab.cluster1, vm, moved.status!.nodeName!);
      await untilEvent(vm, 'CopyFollowing');
      expect(await migrateWithCopy(vm)).toBe(status?.nodeName);
      await lab.untilProtected(vm);

      expect(await runOf(vm)).toBe(metadata.uid);
      const lags = (await replica()).flatMap(({ status }) =>
        status!.replica!.volumes.map((each) => each.outOfSyncBytes ?? 0),
      );
      expect(Math.max(...lags)).toBeLessThan(2 * MIB);
      await lab.failover(vm.namespace, 'cluster2');
      await migrateWithCopy(vm, 'cluster2');
      await lab.untilProtected(vm);
      await end(vm, 'cluster2');
    },
  );

  test.concurrent('a VM that could not migrate before says why it cannot', async () => {
    const vm = await lab.protectedVm('single');
    expect(await untilReason(lab, vm, 'DiskNotShared', 'LiveMigratable')).toMatchObject({
      status: 'False',
      message: expect.stringContaining('vm-disk0'),
    });
    expect((await lab.untilRunning(vm, 'cluster1')).spec.evictionStrategy).toBe('None');
    await expect(startMigration(lab.cluster1, vm)).rejects.toThrow('DisksNotLiveMigratable');
    await end(vm, 'cluster1');
  });

  test.concurrent('TPM state stays on DRBD through three migrations, a restart and a failover', async () => {
    const vm = { namespace: 'windows', name: 'vm' };
    const objects: any[] = vmWithDisks(vm, MIGRATES);
    objects.at(-1).spec.template.spec.domain.devices.tpm = { persistent: true };
    await lab.cluster1.createAll(objects);
    await lab.untilRunning(vm, 'cluster1');
    await lab.protect(vm);
    await lab.createGroup(vm.namespace, [vm]);
    const run = await runOf(vm);
    for (let count = 0; count < 3; count++) await migrateWithCopy(vm);
    expect(await runOf(vm)).toBe(run);
    const labelled = await lab.cluster1.list(persistentVolumeClaims, { ...vm, labelSelector: 'persistent-state-for' });
    expect(labelled.map(({ spec }) => spec?.storageClassName)).toEqual(['']);
    await lab.crashVm('cluster1', keyOf(vm));
    await lab.cluster1.until(virtualMachineInstances, vm, ({ metadata }) => metadata.uid !== run);
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
    await lab.untilProtected(vm);
    await lab.failover(vm.namespace, 'cluster2');
    await lab.untilProtected(vm);
    await end(vm, 'cluster2');
  });

  test.concurrent('where the copy cannot follow, status says so, and the VM is still protected', async () => {
    const vm = await lab.protectedVm('left-behind', STAYS_BEHIND);
    const home = await copyNodeOf(vm, 'cluster1');
    const away = await migrate(lab.cluster1, vm);
    const { message } = await untilReason(lab, vm, 'CannotFollow', 'CopyAwayFromVM');
    expect(message).toMatch(new RegExp(`${away}.*${home}.*vm-disk0`));
    await untilEvent(vm, 'CannotFollow');
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
    await lab.untilProtected(vm);
    await lab.failover(vm.namespace, 'cluster2');
    await lab.untilProtected(vm);
    await end(vm, 'cluster2');
  });

  test.concurrent.each([
    ['comes to it', {}, true],
    ['stays', { storageClassName: LOCAL_STORAGE_CLASS }, false],
  ])(
    "after a failover, a VM that does not fit on its copy's node starts on another, and the copy %s",
    async (_, storage, follows) => {
      const name = `unfit-${follows}`;
      const label = (site: SiteName, node: string, value: string | null) =>
        lab.cluster(site).patch(nodes, { name: node }, { metadata: { labels: { [name]: value } } });
      for (const { site, name: node } of await lab.nodes()) await label(site as SiteName, node, 'fits');
      const vm = await lab.protectedVm(name, { ...storage, instanceSpec: { nodeSelector: { [name]: 'fits' } } });
      const unfit = await copyNodeOf(vm, 'cluster2');
      await label('cluster2', unfit, null);
      await lab.failover(name, 'cluster2');
      const node = await nodeOfGuest(lab.cluster2, vm);
      expect(node).not.toBe(unfit);
      await (follows ? untilCopyIsOn(lab.cluster2, vm, node) : untilReason(lab, vm, 'CannotFollow', 'CopyAwayFromVM'));
      expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
      await lab.untilProtected(vm);
      await label('cluster2', unfit, 'fits');
      await lab.unprotect(vm);
      expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
      await lab.cluster2.delete(virtualMachines, vm);
    },
  );

  test.concurrent.each([
    ["on its copy's node", false],
    ['on another node', true],
  ])('a VM %s gets a grown disk and a hot-plugged one, with no restart', async (_, isAway) => {
    const vm = await lab.protectedVm(`changing-${isAway}`, isAway ? STAYS_BEHIND : MIGRATES, {
      disks: [{ name: 'extra' }],
    });
    const run = await runOf(vm);
    const node = isAway ? await migrate(lab.cluster1, vm) : await nodeOfGuest(lab.cluster1, vm);
    const size = { spec: { resources: { requests: { storage: '48Mi' } } } };
    await lab.cluster1.patch(persistentVolumeClaims, { ...vm, name: 'vm-disk0' }, size);
    const frontend = { ...vm, name: frontendClaimName('vm', 'disk0') };
    await lab.cluster1.until(
      persistentVolumeClaims,
      frontend,
      ({ status }) => parseQuantity(status?.capacity?.storage) === 48 * MIB,
    );
    const device = frontendDevicePath((await lab.cluster1.get(drbdResources, vm))!.metadata.uid, 0);
    expect((await lab.runOnNode(node, 'blockdev', ['--getsize64', device])).stdout).toBe(`${48 * MIB}\n`);

    const extra = { ...vm, name: 'extra' };
    await lab.cluster1.createAll(claimManifest(extra, { shared: true }));
    await virtctl(lab.cluster1, 'addvolume', vm, plugging('extra', 'extra'));
    await waitFor(
      'a write to reach the replica',
      async () => (await lab.readClaim('cluster2', keyOf(extra))).lastWrite,
    );
    await lab.untilProtected(vm);
    await migrateWithCopy(vm);
    expect(await runOf(vm)).toBe(run);
    await lab.untilProtected(vm);
    await lab.failover(vm.namespace, 'cluster2');
    await lab.untilProtected(vm);
    await end(vm, 'cluster2');
  });

  // The stand-in hot-plugs no processors.
  (SCENARIO_KUBEVIRT === 'real' ? test.concurrent : test.skip)('more processors come by a migration', async () => {
    const vm = { namespace: 'processors', name: 'vm' };
    const objects: any[] = vmWithDisks(vm, MIGRATES);
    objects.at(-1).spec.template.spec.domain.cpu = { sockets: 1, maxSockets: 4 };
    await lab.cluster1.createAll(objects);
    await lab.untilRunning(vm, 'cluster1');
    await lab.protect(vm);
    const { metadata, status } = await lab.untilRunning(vm, 'cluster1');
    await lab.cluster1.patch(virtualMachines, vm, {
      spec: { template: { spec: { domain: { cpu: { sockets: 2 } } } } },
    });
    const moved = await lab.cluster1.until(
      virtualMachineInstances,
      vm,
      (vmi) => vmi.status?.nodeName !== status?.nodeName,
    );
    expect(moved).toMatchObject({ metadata: { uid: metadata.uid }, spec: { domain: { cpu: { sockets: 2 } } } });
    await untilCopyIsOn(lab.cluster1, vm, moved.status!.nodeName!);
    await lab.untilProtected(vm);
    await end(vm, 'cluster1');
  });
});

describe('a rolling upgrade', () => {
  const step = story();
  const vms: [VmName, SiteName][] = [];
  let runs: string[];
  const currentRuns = () => Promise.all(vms.map(([vm, site]) => runOf(vm, site)));

  step('of two sites that each run VMs', async () => {
    const sites = ['cluster1', 'cluster1', 'cluster2', 'cluster2'] as const;
    const protectOn = async (site: SiteName, index: number) =>
      vms.push([await lab.protectedVm(`rolling-${index}`, { ...MIGRATES, site }, { sourceCluster: site }), site]);
    await Promise.all(sites.map(protectOn));
    runs = await currentRuns();
    expect(new Set(runs).size).toBe(4);
  });

  step('drains and reboots every node in turn, and restarts no VM', async () => {
    for (const { site, name } of await lab.nodes()) {
      await drain(lab.cluster(site as SiteName), name);
      await lab.powerOff(name);
      await lab.powerOn(name);
      await lab.untilReady('agent', { node: name });
      await cordon(lab.cluster(site as SiteName), name, false);
      for (const [vm, home] of vms) expect(await verdictOn(lab, vm, home)).toEqual(INTACT);
    }
    expect(await currentRuns()).toEqual(runs);
    for (const [vm] of vms) await lab.untilProtected(vm);
    expect(await lab.manager.list(protectionRequests, { namespace: requestOf(vms[0]![0]).namespace })).toHaveLength(4);
  });
});
