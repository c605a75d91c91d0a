import { ANNOTATIONS, drbdResources, frontendClaimName, LABELS, protectionRequests } from '@site-recovery/api';
import {
  configMaps,
  namespaces,
  persistentVolumeClaims,
  secrets,
  serviceAccounts,
  storageClasses,
} from '@site-recovery/kube';
import {
  dataVolumes,
  networkAttachmentDefinitions,
  PERSISTENT_STATE_DISK,
  PERSISTENT_STATE_LABEL,
  virtualMachineInstances,
  virtualMachines,
} from '@site-recovery/kubevirt';
import {
  claimManifest,
  namespaceManifest,
  networkManifest,
  protectionRequestFor,
  requestOf,
  useLab,
  vmManifest,
  vmWithDisks,
} from '../harness/index.ts';
import { INTACT, untilNoTrace, untilReason, verdictOn } from '../harness/protection.ts';
import { addNetwork, addVolume } from '../harness/vm-edits.ts';

const lab = useLab({
  zoneSpec: {
    mappings: {
      storageClasses: [{ cluster1: 'gold', cluster2: 'silver' }],
      networks: [{ cluster1: 'default/vlan10', cluster2: 'default/vlan20' }],
    },
  },
});

async function addClass(cluster, name) {
  const { provisioner, volumeBindingMode } = await cluster.get(storageClasses, { name: 'standard' });
  await cluster.create(storageClasses, { metadata: { name }, provisioner, volumeBindingMode });
}

async function protectInGroup(vm, spec?) {
  await lab.protect(vm, spec);
  await lab.createGroup(vm.namespace, [vm]);
}

const base64 = (text) => Buffer.from(text).toString('base64');

beforeAll(async () => {
  await Promise.all([
    addClass(lab.cluster1, 'gold'),
    addClass(lab.cluster2, 'silver'),
    addClass(lab.cluster1, 'only-here'),
  ]);
  await lab.cluster1.createAll(networkManifest('default', 'vlan10'));
  await lab.cluster2.createAll(networkManifest('default', 'vlan20'));
});

test.concurrent('a VM comes up on the other site as itself, with all that it needs, kept current', async () => {
  const vm = { namespace: 'whole', name: 'vm' };
  const named = (name) => ({ namespace: vm.namespace, name });
  const tracked = { labels: { 'app.kubernetes.io/instance': 'shop', team: 'shop' } };
  const [namespace, claim, manifest]: any[] = vmWithDisks(vm, { storageClassName: 'gold', ...tracked });
  namespace.metadata.labels = tracked.labels;
  manifest.metadata.annotations = { 'argocd.argoproj.io/tracking-id': 'shop:kubevirt.io/VirtualMachine:whole/vm' };
  manifest.spec = { ...manifest.spec, runStrategy: undefined, running: true };
  manifest.spec.instancetype = { kind: 'VirtualMachineInstancetype', name: 'small' };
  delete manifest.spec.template.spec.domain.memory;
  manifest.spec.template.spec.accessCredentials = [
    { sshPublicKey: { source: { secret: { secretName: 'keys' } }, propagationMethod: { noCloud: {} } } },
  ];
  addNetwork(manifest, 'default/vlan10');
  addVolume(manifest, { name: 'init', cloudInitNoCloud: { secretRef: { name: 'init' } } });
  addVolume(manifest, { name: 'settings', configMap: { name: 'settings' } });
  addVolume(manifest, { name: 'account', serviceAccount: { serviceAccountName: 'guest' } });
  addVolume(manifest, { name: 'tools', containerDisk: { image: 'registry.example/tools' } });
  await lab.cluster1.createAll(
    namespace,
    claim,
    ['init', 'keys'].map((name) => ({
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { ...named(name), ...tracked },
      stringData: { value: name },
    })),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: named('settings'), data: { colour: 'red' } },
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: named('guest') },
    {
      apiVersion: 'instancetype.kubevirt.io/v1beta1',
      kind: 'VirtualMachineInstancetype',
      metadata: named('small'),
      spec: { cpu: { guest: 3 }, memory: { guest: '192Mi' } },
    },
    manifest,
  );
  const first = await lab.untilRunning(vm, 'cluster1');
  await protectInGroup(vm);

  const standby = await lab.cluster2.get(virtualMachines, vm);
  expect(standby.spec.running).toBe(false);
  expect(standby.spec.runStrategy).toBeUndefined();
  expect(standby.spec.template.spec.networks[1].multus.networkName).toBe('default/vlan20');
  expect((await lab.cluster2.get(persistentVolumeClaims, claim.metadata)).spec.storageClassName).toBe('silver');
  expect(await lab.cluster2.get(serviceAccounts, named('guest'))).toBeDefined();
  for (const copy of [
    standby,
    await lab.cluster2.get(secrets, named('keys')),
    await lab.cluster2.get(namespaces, namespace.metadata),
  ]) {
    expect(copy.metadata.labels.team).toBe('shop');
    expect(JSON.stringify([copy.metadata.labels, copy.metadata.annotations])).not.toMatch(
      /argocd|kubernetes\.io\/instance/,
    );
  }

  await lab.cluster1.patch(secrets, named('init'), { data: { value: base64('edited') } });
  await lab.cluster1.patch(virtualMachines, vm, { spec: { template: { spec: { hostname: 'renamed' } } } });
  await lab.cluster2.until(secrets, named('init'), ({ data }) => data.value === base64('edited'));
  await lab.cluster2.until(virtualMachines, vm, ({ spec }) => spec.template.spec.hostname === 'renamed');

  await lab.failover(vm.namespace, 'cluster2');
  const moved = await lab.untilRunning(vm, 'cluster2');
  const identity = ({ spec: { domain }, status }) => [
    domain.firmware.uuid,
    domain.cpu,
    domain.memory,
    status.interfaces.map(({ mac }) => mac),
  ];
  expect(identity(moved)).toEqual(identity(first));
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);

  await lab.cluster2.patch(configMaps, named('settings'), { data: { colour: 'blue' } });
  await lab.cluster1.until(configMaps, named('settings'), ({ data }) => data.colour === 'blue');

  await lab.unprotect(vm);
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  for (const cluster of [lab.cluster1, lab.cluster2]) {
    expect(Object.keys((await cluster.get(secrets, named('init'))).metadata.labels)).not.toContain(LABELS.dependency);
  }
  expect((await lab.cluster1.get(virtualMachines, vm)).spec.running).toBe(false);
});

test.concurrent(
  'claims, DataVolumes and templates replicate in either mode, and the VM gets its own spec back',
  async () => {
    const vm = { namespace: 'kinds', name: 'vm' };
    const named = (name) => ({ namespace: vm.namespace, name });
    const blank = (volumeMode) => ({
      source: { blank: {} },
      storage: { volumeMode, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '16Mi' } } },
    });
    const [namespace, claim, manifest]: any[] = vmWithDisks(vm, {
      volumeMode: 'Filesystem',
      instanceSpec: { evictionStrategy: 'LiveMigrate' },
    });
    manifest.spec.dataVolumeTemplates = [{ metadata: { name: 'templated' }, spec: blank('Block') }];
    addVolume(manifest, { name: 'templated', dataVolume: { name: 'templated' } });
    addVolume(manifest, { name: 'imported', dataVolume: { name: 'imported', hotpluggable: true } });
    const imported = {
      apiVersion: 'cdi.kubevirt.io/v1beta1',
      kind: 'DataVolume',
      metadata: named('imported'),
      spec: blank('Filesystem'),
    };
    await lab.cluster1.createAll(namespace, claim, imported, manifest);
    await lab.untilWriting(vm, 'cluster1');
    const original = await lab.cluster1.get(virtualMachines, vm);
    await protectInGroup(vm);

    const { spec } = await lab.cluster1.get(virtualMachines, vm);
    expect(spec.dataVolumeTemplates).toBeUndefined();
    expect(spec.template.spec.evictionStrategy).toBe('None');
    expect(spec.template.spec.volumes[2].persistentVolumeClaim).toEqual({
      claimName: frontendClaimName('vm', 'imported'),
      hotpluggable: true,
    });
    expect((await lab.cluster1.get(dataVolumes, named('templated'))).metadata.ownerReferences).toBeUndefined();

    await lab.failover(vm.namespace, 'cluster2');
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
    await lab.unprotect(vm);
    expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
    expect((await lab.cluster2.get(virtualMachines, vm)).spec).toEqual(original.spec);
    await lab.cluster2.until(dataVolumes, named('templated'), ({ status }) => status?.phase === 'Succeeded');
    await untilNoTrace(lab, vm);
  },
);

test.concurrent('an excluded disk comes up blank on the other site, and the others whole', async () => {
  const vm = await lab.createVm({ namespace: 'excluded', name: 'vm' }, { disks: 2 });
  await protectInGroup(vm, { disks: [{ name: 'disk1', policy: 'Exclude' }] });
  expect((await lab.cluster1.get(drbdResources, vm)).spec.volumes.map(({ disk }) => disk)).toEqual(['disk0']);
  expect((await lab.readClaim('cluster1', 'excluded/vm-disk1')).lastWrite).toBeGreaterThan(0);
  expect((await lab.readClaim('cluster2', 'excluded/vm-disk1')).lastWrite).toBe(0);

  await lab.failover(vm.namespace, 'cluster2');
  await lab.untilWriting(vm, 'cluster2');
  const { lostByDisk } = await lab.auditVm('excluded/vm');
  expect(Object.keys(lostByDisk).filter((disk) => lostByDisk[disk] > 0)).toEqual(['disk1']);
});

test.concurrent("VMs share an excluded claim, and unprotecting one leaves the other's in place", async () => {
  const [first, second] = ['first', 'second'].map((name) => ({ namespace: 'sharing', name }));
  const named = (name) => ({ namespace: 'sharing', name });
  await lab.cluster2.createAll(namespaceManifest('sharing'), claimManifest(named('own')));
  await lab.cluster1.createAll(namespaceManifest('sharing'), claimManifest(named('iso')), claimManifest(named('own')));
  for (const vm of [first, second]) {
    const [, claim, manifest] = vmWithDisks(vm, { runStrategy: 'Halted' });
    for (const name of ['iso', 'own']) addVolume(manifest, { name, persistentVolumeClaim: { claimName: name } });
    await lab.cluster1.createAll(claim, manifest);
    await lab.protect(vm, { disks: ['iso', 'own'].map((name) => ({ name, policy: 'Exclude' })) });
  }
  await lab.unprotect(first);
  await lab.untilProtected(second);
  for (const name of ['iso', 'own'])
    expect((await lab.cluster2.get(persistentVolumeClaims, named(name))).metadata.deletionTimestamp).toBeUndefined();
});

test.concurrent('a VM that has never run is protected and moved without being started', async () => {
  const vm = await lab.createVm(
    { namespace: 'stopped', name: 'vm' },
    { runStrategy: 'Halted', volumeMode: 'Filesystem' },
  );
  await protectInGroup(vm);
  await lab.failover(vm.namespace, 'cluster2');
  expect((await lab.cluster2.get(virtualMachines, vm)).spec.runStrategy).toBe('Halted');
  expect(await lab.cluster1.get(virtualMachineInstances, vm)).toBeUndefined();

  await lab.cluster2.patch(virtualMachines, vm, { spec: { runStrategy: 'Always' } });
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  expect((await lab.auditVm('stopped/vm')).acknowledgedBySite.cluster1 ?? 0).toBe(0);
});

test.concurrent('a VM that was started by hand is started again after each move', async () => {
  const vm = await lab.createVm({ namespace: 'by-hand', name: 'vm' }, { runStrategy: 'Manual' });
  await lab.cluster1.patch(
    virtualMachines,
    vm,
    { status: { stateChangeRequests: [{ action: 'Start' }] } },
    { subresource: 'status' },
  );
  await lab.cluster1.until(virtualMachines, vm, ({ status }) => status?.ready);
  await protectInGroup(vm);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
  await lab.failover(vm.namespace, 'cluster2');
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  await lab.unprotect(vm);
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  const { metadata, spec } = await lab.cluster2.get(virtualMachines, vm);
  const annotations = Object.keys(metadata.annotations ?? {}).filter((key) => !key.startsWith('kubevirt.io/'));
  expect([metadata.labels, annotations, spec.runStrategy]).toEqual([undefined, [], 'Manual']);
});

test.concurrent('a RerunOnFailure VM that was stopped stays stopped', async () => {
  const vm = await lab.createVm({ namespace: 'rerun', name: 'vm' }, { runStrategy: 'RerunOnFailure' });
  await lab.untilWriting(vm, 'cluster1');
  const stop = { action: 'Stop', uid: (await lab.cluster1.get(virtualMachineInstances, vm)).metadata.uid };
  await lab.cluster1.patch(virtualMachines, vm, { status: { stateChangeRequests: [stop] } }, { subresource: 'status' });
  await lab.cluster1.until(virtualMachines, vm, ({ status }) => !status.created && !status.stateChangeRequests);
  const instances = await Promise.all(
    [lab.cluster1, lab.cluster2].map((site) => site.record(virtualMachineInstances, vm)),
  );

  await lab.protect(vm);
  await lab.unprotect(vm);
  await protectInGroup(vm);
  expect((await lab.cluster1.get(virtualMachines, vm)).spec.runStrategy).toBe('RerunOnFailure');
  await lab.failover(vm.namespace, 'cluster2');
  expect((await lab.cluster2.get(virtualMachines, vm)).spec.runStrategy).toBe('Halted');
  expect(await Promise.all(instances.map((seen) => seen()))).toEqual([[], []]);

  await lab.cluster2.patch(virtualMachines, vm, { spec: { runStrategy: 'RerunOnFailure' } });
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
});

test.concurrent('TPM and EFI state is replicated, and is the only state that KubeVirt finds', async () => {
  const vm = { namespace: 'tpm', name: 'vm' };
  const objects: any[] = vmWithDisks(vm);
  objects[2].spec.template.spec.domain.devices.tpm = { persistent: true };
  await lab.cluster1.createAll(objects);
  await lab.untilRunning(vm, 'cluster1');
  const stateOn = async (cluster) => {
    const claims = await cluster.list(persistentVolumeClaims, {
      namespace: 'tpm',
      labelSelector: { [PERSISTENT_STATE_LABEL]: 'vm' },
    });
    return claims.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
  };
  const [own] = await stateOn(lab.cluster1);
  await protectInGroup(vm);

  const frontend = frontendClaimName('vm', PERSISTENT_STATE_DISK);
  expect([await stateOn(lab.cluster1), await stateOn(lab.cluster2)]).toEqual([[frontend], [frontend]]);
  await lab.failover(vm.namespace, 'cluster2');
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
  await lab.failover(vm.namespace, 'cluster1');
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);

  await lab.unprotect(vm);
  await untilNoTrace(lab, vm);
  expect([await stateOn(lab.cluster1), await stateOn(lab.cluster2)]).toEqual([[own], []]);
  const copies = (await lab.simulatedRuns())
    .filter(({ namespace }) => namespace === 'tpm')
    .filter(({ command }) => command[0] === 'cp');
  expect(copies).toHaveLength(2);
});

test.concurrent('names at their length limits work', async () => {
  const vm = { namespace: 'n'.repeat(63), name: 'v'.repeat(63) };
  const [disk, claimName] = ['d'.repeat(63), ['c'.repeat(126), 'c'.repeat(126)].join('.')];
  const manifest: any = vmManifest(vm, { disks: 0 });
  addVolume(manifest, { name: disk, persistentVolumeClaim: { claimName } });
  await lab.cluster1.createAll(namespaceManifest(vm.namespace), claimManifest({ ...vm, name: claimName }), manifest);
  await lab.untilRunning(vm, 'cluster1');
  await protectInGroup(vm);
  await lab.failover(vm.namespace, 'cluster2');
  expect(await verdictOn(lab, vm, 'cluster2')).toEqual(INTACT);
});

test.concurrent('all that cannot be protected is said at once, before anything is touched', async () => {
  const vm = { namespace: 'refused', name: 'vm' };
  const named = (name) => ({ namespace: vm.namespace, name });
  const [namespace, claim, manifest]: any[] = vmWithDisks(vm, { runStrategy: 'Halted' });
  for (const name of ['huge', 'classless', 'taken'])
    addVolume(manifest, { name, persistentVolumeClaim: { claimName: name } });
  addVolume(manifest, { name: 'local', hostDisk: { path: '/data/disk.img', type: 'Disk' } });
  addVolume(manifest, { name: 'init', cloudInitNoCloud: { secretRef: { name: 'absent' } } });
  addNetwork(manifest, 'nowhere');
  manifest.spec.template.spec.priorityClassName = 'urgent';
  addVolume(manifest, { name: 'base', ephemeral: { persistentVolumeClaim: { claimName: 'golden' } } });
  const neighbour: any = vmManifest(named('neighbour'), { disks: 0, runStrategy: 'Halted' });
  addVolume(neighbour, { name: 'borrowed', persistentVolumeClaim: { claimName: 'vm-disk0' } });
  await lab.cluster2.createAll(namespace, claimManifest(named('taken')), vmManifest(vm, { runStrategy: 'Halted' }));
  await lab.cluster1.createAll(
    namespace,
    claim,
    claimManifest(named('huge'), { size: '5Ti' }),
    claimManifest(named('classless'), { storageClassName: 'only-here' }),
    claimManifest(named('taken')),
    neighbour,
    manifest,
  );
  await lab.manager.create(protectionRequests, protectionRequestFor(vm));

  const { message } = await untilReason(lab, vm, 'HostDisk');
  for (const part of [
    'Disk local is a hostDisk',
    'is also used by VM neighbour',
    'drbdMetadataConfig.size must be at least 161Mi',
    'StorageClass only-here, for disk classless, does not exist on cluster2',
    'NetworkAttachmentDefinition refused/nowhere does not exist on cluster2',
    'Secret absent',
    'PriorityClass urgent, which the VM needs in order to start, does not exist on cluster2',
    'PersistentVolumeClaim golden',
    'Claim taken already exists on cluster2',
    'VirtualMachine vm already exists on cluster2',
  ]) {
    expect(message).toContain(part);
  }
  expect((await lab.manager.get(protectionRequests, requestOf(vm))).status.phase).toBe('Validating');
  await untilNoTrace(lab, vm);
  await lab.unprotect(vm);
  for (const cluster of [lab.cluster1, lab.cluster2]) {
    const { metadata } = await cluster.get(virtualMachines, vm);
    expect([metadata.generation, metadata.annotations?.[ANNOTATIONS.original]]).toEqual([1, undefined]);
    expect(await cluster.get(persistentVolumeClaims, named('taken'))).toBeDefined();
  }
});

test.concurrent('a VM is not Protected while its standby could not start, and a lost copy is made again', async () => {
  const vm = { namespace: 'upkeep', name: 'vm' };
  const [namespace, claim, manifest]: any[] = vmWithDisks(vm);
  const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...vm, name: 'settings' }, data: { a: 'b' } };
  addNetwork(manifest, 'lan');
  addVolume(manifest, { name: 'settings', configMap: { name: 'settings' } });
  await lab.cluster2.createAll(namespace, networkManifest('upkeep', 'lan'));
  await lab.cluster1.createAll(namespace, networkManifest('upkeep', 'lan'), settings, claim, manifest);
  await lab.untilRunning(vm, 'cluster1');
  await lab.protect(vm);

  await lab.cluster2.delete(configMaps, settings.metadata);
  await lab.cluster2.until(configMaps, settings.metadata);
  await lab.cluster2.delete(networkAttachmentDefinitions, { ...vm, name: 'lan' });
  expect(await untilReason(lab, vm, 'NetworkMissing', 'StandbyReady')).toMatchObject({ status: 'False' });
  expect((await lab.manager.get(protectionRequests, requestOf(vm))).status.phase).toBe('Activating');
  await lab.cluster2.createAll(networkManifest('upkeep', 'lan'));
  await lab.untilProtected(vm);

  await lab.unprotect(vm);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
  expect(await lab.cluster2.get(configMaps, settings.metadata)).toBeUndefined();
  expect((await lab.cluster1.get(configMaps, settings.metadata)).metadata.labels).toBeUndefined();
});
