// What reaches a protected VM's disks without touching the VM or its claims: owners, later users, hot-plug, snapshots.
import { beforeAll, describe, expect, test } from '@jest/globals';
import {
  drbdResources,
  frontendClaimName,
  LABELS,
  metadataClaimName,
  protectionRequests,
  vmId,
} from '@site-recovery/api';
import { configMaps, keyOf, namespaces, persistentVolumeClaims, pods } from '@site-recovery/kube';
import { dataVolumes, virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import {
  claimManifest,
  namespaceManifest,
  requestOf,
  useLab,
  vmManifest,
  vmWithDisks,
  waitFor,
  type VmName,
} from '../harness/index.ts';
import { INTACT, verdictOn } from '../harness/protection.ts';
import { plugging, virtctl } from '../harness/virtctl.ts';
import { addVolume } from '../harness/vm-edits.ts';
import { PROGRAMS } from '../lab/controls.ts';
import { resourceOf } from '../lab/manifest.ts';

const lab = useLab({ kubernetes: process.env.LAB_KUBERNETES ? undefined : '1.30' });

const dryRun = { dryRun: true };
const app = { namespace: 'shared', name: 'app' };
const neighbour = { namespace: 'shared', name: 'neighbour' };
const plain = { namespace: 'shared', name: 'plain' };
/** So long that its claims' names are cut short, and differ only in their digests. */
const lengthy = { namespace: 'shared', name: `a.${'long-'.repeat(10)}name` };

const beside = (vm: VmName, name: string) => ({ namespace: vm.namespace, name });
const claimsOf = ({ name }: VmName) => [
  `${name}-disk0`,
  metadataClaimName(name, 'disk0'),
  frontendClaimName(name, 'disk0'),
];
const belongsTo = (vm: VmName) =>
  new RegExp(`belongs to the protected VM "${vm.name}".*ProtectionRequest ${keyOf(requestOf(vm))} `);

const podOn = (claimName: string, labels = {}) => ({
  metadata: { ...beside(app, 'late'), labels },
  spec: {
    containers: [{ name: 'main', image: 'lab.invalid/tool' }],
    volumes: [{ name: 'disk', persistentVolumeClaim: { claimName } }],
  },
});

function vmOn(source: object): any {
  const manifest: any = vmManifest(beside(app, 'late'), { disks: 0, runStrategy: 'Halted' });
  addVolume(manifest, { name: 'disk0', ...source });
  return manifest;
}

const tryToCreate = async (apiVersion: string, kind: string, spec: object) => {
  const object = { apiVersion, kind, metadata: beside(app, 'attempt'), spec };
  return lab.cluster1.create(await resourceOf(lab.cluster1, object), object, dryRun);
};
const vmRef = ({ name }: VmName) => ({ apiGroup: 'kubevirt.io', kind: 'VirtualMachine', name });
const snapshot = (vm: VmName) =>
  tryToCreate('snapshot.kubevirt.io/v1beta1', 'VirtualMachineSnapshot', { source: vmRef(vm) });

const ownerOf = ({ apiVersion, kind, metadata: { name, uid } }: any) => ({
  apiVersion,
  kind,
  name,
  uid,
  blockOwnerDeletion: true,
});
const ownersOf = ({ metadata }: any) => (metadata.ownerReferences ?? []).map(({ kind }: any) => kind);

async function vmOnDataVolume(namespace: string) {
  const vm = { namespace, name: 'vm' };
  const manifest: any = vmManifest(vm, { disks: 0 });
  addVolume(manifest, { name: 'root', dataVolume: { name: 'root' } });
  const spec = { source: { blank: {} }, storage: { resources: { requests: { storage: '16Mi' } } } };
  const volume = { apiVersion: 'cdi.kubevirt.io/v1beta1', kind: 'DataVolume', metadata: beside(vm, 'root'), spec };
  await lab.cluster1.createAll(namespaceManifest(namespace), volume, manifest);
  await lab.untilRunning(vm, 'cluster1');
  await lab.protect(vm);
  return { vm, root: volume.metadata };
}

beforeAll(async () => {
  await lab.cluster1.createAll(namespaceManifest(app.namespace));
  await Promise.all([
    lab.createVm(plain),
    ...[app, neighbour, lengthy].map(async (vm) => lab.protect(await lab.createVm(vm))),
  ]);
  // An API server looks for new kinds, such as the policies' parameters, only twice a minute.
  for (const site of [lab.cluster1, lab.cluster2]) {
    const refusal = () => site.create(pods, podOn('app-disk0'), dryRun).then(() => undefined, String);
    await waitFor(`${site.name} to enforce the policies`, refusal, { until: (text) => belongsTo(app).test(text) });
  }
});

describe('the owners of a disk', () => {
  test.concurrent('its DataVolume cannot be deleted, and owns it as before once the VM is unprotected', async () => {
    const { vm, root } = await vmOnDataVolume('imported');
    await expect(lab.cluster1.delete(dataVolumes, root)).rejects.toThrow(
      `holds a disk of VM "vm", which is protected; first delete ProtectionRequest ${keyOf(requestOf(vm))}`,
    );
    await lab.unprotect(vm);
    expect(ownersOf(await lab.cluster1.get(persistentVolumeClaims, root))).toEqual(['DataVolume']);
    await lab.cluster1.delete(dataVolumes, root, dryRun);
  });

  test.concurrent.each(['Background', 'Foreground'] as const)(
    "deleting the DataVolume's owner in the %s ends, and the VM keeps its disk",
    async (propagationPolicy) => {
      const { vm, root } = await vmOnDataVolume(propagationPolicy.toLowerCase());
      const release = await lab.cluster1.create(configMaps, { metadata: beside(vm, 'release') });
      await lab.cluster1.patch(dataVolumes, root, { metadata: { ownerReferences: [ownerOf(release)] } });
      await lab.cluster1.delete(configMaps, release.metadata, { propagationPolicy });
      await lab.cluster1.untilGone(configMaps, release.metadata);
      await lab.cluster1.untilGone(dataVolumes, root);
      const claim = await lab.cluster1.until(persistentVolumeClaims, root, (latest) => ownersOf(latest).length === 0);
      expect(claim.metadata.deletionTimestamp).toBeUndefined();
      await lab.unprotect(vm);
      expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
    },
  );

  test.concurrent.each(['cluster1', 'cluster2'] as const)(
    'on %s, an owner that is added later takes neither claim nor VM, even if it has gone already',
    async (name) => {
      const site = lab.cluster(name);
      const owner = await site.create(configMaps, { metadata: beside(app, 'owner') });
      await site.delete(configMaps, owner.metadata);
      const owned: [any, VmName][] = [
        [persistentVolumeClaims, beside(app, 'neighbour-disk0')],
        [virtualMachines, neighbour],
      ];
      for (const [kind, target] of owned) {
        const adopted = await site.patch(kind, target, { metadata: { ownerReferences: [ownerOf(owner)] } });
        expect(ownersOf(adopted)).toEqual(['ConfigMap', 'Namespace']);
        const { metadata } = await site.until(kind, target, (latest) => ownersOf(latest).length === 0);
        expect([metadata.uid, metadata.deletionTimestamp]).toEqual([adopted.metadata.uid, undefined]);
      }
    },
  );
});

describe.each(['cluster1', 'cluster2'] as const)('a later user on %s', (name) => {
  test.concurrent.each([app, lengthy])('is refused each claim of $name, as a pod, a VM or a VMI', async (vm) => {
    const site = lab.cluster(name);
    for (const claimName of claimsOf(vm)) {
      const late = vmOn({ persistentVolumeClaim: { claimName } });
      const instance = { metadata: late.metadata, spec: late.spec.template.spec };
      await expect(site.create(virtualMachines, late, dryRun)).rejects.toThrow(belongsTo(vm));
      await expect(site.create(virtualMachineInstances, instance, dryRun)).rejects.toThrow(belongsTo(vm));
      for (const labels of [{}, { app: 'containerized-data-importer' }, { [LABELS.protected]: vmId(vm) }])
        await expect(site.create(pods, podOn(claimName, labels), dryRun)).rejects.toThrow(belongsTo(vm));
    }
  });

  test.concurrent('is refused however the volume is spelled, and other claims are free', async () => {
    const site = lab.cluster(name);
    const spellings = [
      { dataVolume: { name: 'app-disk0' } },
      { ephemeral: { persistentVolumeClaim: { claimName: 'app-disk0' } } },
    ];
    for (const source of spellings)
      await expect(site.create(virtualMachines, vmOn(source), dryRun)).rejects.toThrow(belongsTo(app));
    for (const claimName of ['app-disk1', 'app-disk0-drbd', frontendClaimName('ap', 'disk0')])
      await site.create(pods, podOn(claimName), dryRun);
  });

  test.concurrent("as KubeVirt's attachment pod gets a frontend, and never what is beneath it", async () => {
    const attach = (claim: string) =>
      lab.cluster(name).create(pods, podOn(claim, { 'kubevirt.io': 'hotplug-disk' }), dryRun);
    for (const vm of [app, lengthy]) {
      await attach(frontendClaimName(vm.name, 'disk0'));
      await expect(attach(`${vm.name}-disk0`)).rejects.toThrow(belongsTo(vm));
    }
    await expect(attach(metadataClaimName('app', 'disk0'))).rejects.toThrow(belongsTo(app));
  });
});

describe('hot-plug', () => {
  const TARGETS = ['virtualmachines', 'virtualmachineinstances'] as const;
  const data = plugging('data', 'data');
  const listDisks = async (vm: VmName, disks: object[]) => {
    await lab.manager.patch(protectionRequests, requestOf(vm), { spec: { disks } });
    await lab.cluster1.until(drbdResources, vm, ({ spec }) => spec.disks?.length === disks.length);
  };

  test.concurrent('adds a disk only once it is listed, and only to the VM, and removes it again', async () => {
    const vm = await lab.createVm({ namespace: 'plugged', name: 'vm' });
    await lab.cluster1.createAll(claimManifest(beside(vm, 'data')));
    await lab.protect(vm);
    await lab.untilRunning(vm, 'cluster1');
    for (const target of TARGETS) {
      await expect(virtctl(lab.cluster1, 'addvolume', vm, data, target)).rejects.toThrow(
        'disk "data" would not be replicated; first list it',
      );
    }
    await listDisks(vm, [{ name: 'data' }]);
    await expect(virtctl(lab.cluster1, 'addvolume', vm, data, 'virtualmachineinstances')).rejects.toThrow('--persist');
    await expect(virtctl(lab.cluster2, 'addvolume', vm, data)).rejects.toThrow('where it is active');

    await virtctl(lab.cluster1, 'addvolume', vm, data);
    const isOnFrontend = ({ spec }: any) => JSON.stringify(spec).includes(frontendClaimName('vm', 'data'));
    await lab.cluster1.until(virtualMachineInstances, vm, isOnFrontend);
    await lab.cluster2.until(virtualMachines, vm, isOnFrontend);
    await lab.untilRunning(vm, 'cluster1');

    await virtctl(lab.cluster1, 'removevolume', vm, { name: 'data' });
    await lab.cluster1.until(drbdResources, vm, ({ spec }) => spec.volumes.length === 1);
    await lab.cluster1.until(
      persistentVolumeClaims,
      beside(vm, 'data'),
      ({ metadata }) => !metadata.labels?.[LABELS.protected],
    );
    await lab.untilProtected(vm);
    await lab.untilWriting(vm, 'cluster1');
  });

  test.concurrent("is no more a way to another's claim than an edit is", async () => {
    const volume = { name: 'loot', persistentVolumeClaim: { claimName: 'app-disk0' } };
    const edit = [
      { op: 'add', path: '/spec/template/spec/volumes/-', value: volume },
      { op: 'add', path: '/spec/template/spec/domain/devices/disks/-', value: { name: 'loot' } },
    ] as const;
    for (const vm of [plain, neighbour])
      await expect(lab.cluster1.jsonPatch(virtualMachines, vm, [...edit], dryRun)).rejects.toThrow(belongsTo(app));
  });

  test.concurrent("gives no VM another's claim, even as an excluded disk", async () => {
    await listDisks(neighbour, [{ name: 'loot', policy: 'Exclude' }]);
    for (const vm of [plain, neighbour]) {
      await lab.untilRunning(vm, 'cluster1');
      for (const target of TARGETS) {
        for (const claim of claimsOf(app))
          await expect(virtctl(lab.cluster1, 'addvolume', vm, plugging('loot', claim), target)).rejects.toThrow(
            belongsTo(app),
          );
      }
    }
  });
});

test.concurrent(
  'a protected VM is snapshotted, but neither restored in place, cloned nor exported, as its neighbour is',
  async () => {
    const exportOf = (source: object) => tryToCreate('export.kubevirt.io/v1beta1', 'VirtualMachineExport', { source });
    const clone = (vm: VmName) =>
      tryToCreate('clone.kubevirt.io/v1beta1', 'VirtualMachineClone', {
        source: vmRef(vm),
        target: vmRef(beside(vm, 'new')),
      });
    const restore = (vm: VmName) =>
      tryToCreate('snapshot.kubevirt.io/v1beta1', 'VirtualMachineRestore', {
        target: vmRef(vm),
        virtualMachineSnapshotName: 'earlier',
        volumeRestorePolicy: 'InPlace',
      });
    const advice = `first delete ProtectionRequest ${keyOf(requestOf(app))}`;
    await snapshot(app);
    await expect(clone(app)).rejects.toThrow('KubeVirt does not clone its replicated disks');
    await expect(restore(app)).rejects.toThrow(new RegExp(`claims that DRBD holds; .*${advice}`));
    await expect(exportOf(vmRef(app))).rejects.toThrow('stops a failover');
    await expect(exportOf({ kind: 'PersistentVolumeClaim', name: 'app-disk0' })).rejects.toThrow(belongsTo(app));
    await Promise.all([snapshot(plain), restore(beside(app, 'new')), exportOf(vmRef(plain))]);
  },
);

test('with all four programs stopped, the disks stay guarded, all else goes on, and the namespace can be deleted', async () => {
  const { vm, root } = await vmOnDataVolume('doomed');
  await Promise.all(PROGRAMS.map((program) => lab.stop(program)));
  try {
    await expect(lab.cluster1.create(pods, podOn('app-disk0'))).rejects.toThrow(belongsTo(app));
    await expect(lab.cluster1.delete(dataVolumes, root)).rejects.toThrow('is protected');

    const before = await lab.untilRunning(app, 'cluster1');
    await lab.crashVm('cluster1', keyOf(app));
    await lab.cluster1.createAll(vmWithDisks(beside(app, 'newcomer')));
    await lab.cluster1.until(virtualMachineInstances, app, ({ metadata }) => metadata.uid !== before.metadata.uid);
    await Promise.all([lab.untilWriting(app, 'cluster1'), lab.untilRunning(beside(app, 'newcomer'), 'cluster1')]);
    await snapshot(plain);
    const swapped = [{ name: 'disk0', persistentVolumeClaim: { claimName: 'another' } }];
    await lab.cluster1.patch(virtualMachines, plain, { spec: { template: { spec: { volumes: swapped } } } }, dryRun);

    await lab.cluster1.delete(namespaces, { name: vm.namespace });
    await lab.cluster1.untilGone(dataVolumes, root);
    await lab.cluster1.untilGone(virtualMachines, vm);
  } finally {
    await Promise.all(PROGRAMS.map((program) => lab.start(program)));
  }
  await lab.cluster1.untilGone(namespaces, { name: vm.namespace });
});
