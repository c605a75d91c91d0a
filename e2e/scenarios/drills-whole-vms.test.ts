// Drills of VMs that need more than plain disks and the pod network.
import { expect, test } from '@jest/globals';
import { findCondition, isInFlight, protectionGroups, testFailovers } from '@site-recovery/api';
import { configMaps, controllerRevisions, namespaces, persistentVolumeClaims, pods } from '@site-recovery/kube';
import {
  dependenciesOf,
  networkAttachmentDefinitions,
  virtualMachineInstances,
  virtualMachines,
} from '@site-recovery/kubevirt';
import { sandboxName } from '../../packages/manager/src/drill/names.ts';
import {
  claimManifest,
  inZone,
  networkManifest,
  testFailoverFor,
  useLab,
  vmWithDisks,
  type VmName,
  type VmOptions,
} from '../harness/index.ts';
import { addVolume } from '../harness/vm-edits.ts';
import { storageClassOffering } from '../lab/storage/limits.ts';

const lab = useLab();

const PRIMARY_LABEL = 'k8s.ovn.org/primary-user-defined-network';
const DELETE_PROTECTION = 'kubevirt.io/vm-delete-protection';

function sample(namespace: string, options?: VmOptions) {
  const vm = { namespace, name: 'vm' };
  const [space, claim, manifest]: any[] = vmWithDisks(vm, options);
  return { vm, space, claim, manifest, named: (name: string) => ({ namespace, name }) };
}

async function protect(vm: VmName, ...excluded: string[]) {
  await lab.untilRunning(vm, 'cluster1');
  await lab.protect(vm, { disks: excluded.map((name) => ({ name, policy: 'Exclude' })) });
  await lab.createGroup(vm.namespace, [vm]);
}

async function drillOf({ namespace: group }: VmName) {
  const { metadata } = await lab.manager.create(testFailovers, testFailoverFor(group, { cleanupPolicy: 'Manual' }));
  return lab.manager.until(testFailovers, metadata, (latest) => !isInFlight(latest));
}

/** Runs a drill that must pass, and keeps its sandbox. */
async function passDrill(vm: VmName) {
  const drill = await drillOf(vm);
  expect(findCondition(drill, 'Succeeded')).toEqual(expect.objectContaining({ reason: 'Passed' }));
  const { namespace } = drill.status!.sandboxes![0];
  const copy = { namespace, name: vm.name };
  const claimOfDisk = async (disk: string) => {
    const { spec } = (await lab.cluster2.get(virtualMachineInstances, copy))!;
    const name = spec.volumes!.find((volume) => volume.name === disk)!.persistentVolumeClaim!.claimName;
    return lab.cluster2.get(persistentVolumeClaims, { namespace, name });
  };
  return { drill, namespace, copy, claimOfDisk };
}

test.concurrent(
  'a copy starts with its instancetype, and with the TPM state that its preference asks for',
  async () => {
    const { vm, space, claim, manifest, named } = sample('windows');
    const apiVersion = 'instancetype.kubevirt.io/v1beta1';
    const size = { cpu: { guest: 1 }, memory: { guest: '128Mi' } };
    const secure = { devices: { preferredTPM: { persistent: true } } };
    delete manifest.spec.template.spec.domain.memory;
    manifest.spec.instancetype = { kind: 'VirtualMachineInstancetype', name: 'small' };
    manifest.spec.preference = { kind: 'VirtualMachinePreference', name: 'secure' };
    await lab.cluster1.createAll(
      space,
      claim,
      { apiVersion, kind: 'VirtualMachineInstancetype', metadata: named('small'), spec: size },
      { apiVersion, kind: 'VirtualMachinePreference', metadata: named('secure'), spec: secure },
      manifest,
    );
    await protect(vm);

    const { namespace, copy } = await passDrill(vm);
    expect((await lab.cluster2.get(virtualMachineInstances, copy))?.spec.domain).toMatchObject({
      memory: { guest: '128Mi' },
      devices: { tpm: { persistent: true } },
    });
    const revisions = dependenciesOf((await lab.cluster2.get(virtualMachines, vm))!);
    expect(revisions).toHaveLength(2);
    for (const { name } of revisions) {
      expect((await lab.cluster2.get(controllerRevisions, { namespace, name }))?.metadata.labels).toMatchObject({
        'instancetype.kubevirt.io/object-version': 'v1beta1',
      });
    }

    const states = await lab.cluster2.list(persistentVolumeClaims, {
      namespace,
      labelSelector: 'persistent-state-for',
    });
    expect(states).toMatchObject([{ spec: { volumeMode: 'Filesystem' } }]);
    const [unpacker] = await lab.cluster2.list(pods, { namespace, fieldSelector: 'status.phase=Succeeded' });
    expect(unpacker.spec?.securityContext).toMatchObject({ runAsUser: 107, fsGroup: 107 });
    const [from, to] = unpacker.spec!.volumes!.map((volume) => volume.persistentVolumeClaim?.claimName);
    expect(to).toBe(states[0].metadata.name);
    expect((await lab.cluster2.get(persistentVolumeClaims, { namespace, name: from! }))?.spec).toMatchObject({
      volumeMode: 'Block',
      dataSource: { kind: 'VolumeSnapshot' },
    });
  },
);

test.concurrent('an excluded LUN and an excluded virtiofs volume get blank claims', async () => {
  const { vm, space, claim, manifest, named } = sample('clustered');
  const { spec } = manifest.spec.template;
  addVolume(manifest, { name: 'witness', persistentVolumeClaim: { claimName: 'witness' } }, { lun: { bus: 'scsi' } });
  spec.volumes.push({ name: 'files', persistentVolumeClaim: { claimName: 'files' } });
  spec.domain.devices.filesystems = [{ name: 'files', virtiofs: {} }];
  const claims = [claimManifest(named('witness')), claimManifest(named('files'), { volumeMode: 'Filesystem' })];
  await lab.cluster1.createAll(space, claim, claims, manifest);
  await protect(vm, 'witness', 'files');

  const { claimOfDisk } = await passDrill(vm);
  for (const [disk, volumeMode] of Object.entries({ witness: 'Block', files: 'Filesystem' })) {
    const blank = await claimOfDisk(disk);
    expect([blank?.spec?.volumeMode, blank?.spec?.dataSource, blank?.status?.phase]).toEqual([
      volumeMode,
      undefined,
      'Bound',
    ]);
  }
});

test.concurrent("a copy has its sidecar's ConfigMap and its hotpluggable disks, and needs no DataSource", async () => {
  const { vm, space, claim, manifest, named } = sample('extras');
  const sidecar = { configMap: { name: 'tweak', key: 'run.sh', hookPath: '/usr/bin/onDefineDomain' } };
  const storage = { resources: { requests: { storage: '16Mi' } } };
  manifest.spec.template.metadata.annotations = { 'hooks.kubevirt.io/hookSidecars': JSON.stringify([sidecar]) };
  manifest.spec.dataVolumeTemplates = [
    { metadata: { name: 'scratch' }, spec: { sourceRef: { kind: 'DataSource', name: 'golden' }, storage } },
  ];
  addVolume(manifest, { name: 'scratch', dataVolume: { name: 'scratch' } });
  const plugged = { name: 'plugged', persistentVolumeClaim: { claimName: 'plugged', hotpluggable: true } };
  addVolume(manifest, plugged, { disk: { bus: 'scsi' } });
  const golden = { source: { pvc: named('golden') } };
  await lab.cluster1.createAll(
    space,
    [claim, claimManifest(named('plugged')), claimManifest(named('golden'))],
    { apiVersion: 'cdi.kubevirt.io/v1beta1', kind: 'DataSource', metadata: named('golden'), spec: golden },
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: named('tweak'), data: { 'run.sh': 'true' } },
    manifest,
  );
  await protect(vm, 'scratch');

  const { namespace, claimOfDisk } = await passDrill(vm);
  expect((await lab.cluster2.get(configMaps, { namespace, name: 'tweak' }))?.data).toEqual({ 'run.sh': 'true' });
  const [launcher] = await lab.cluster2.list(pods, { namespace, labelSelector: 'kubevirt.io=virt-launcher' });
  expect(launcher.spec?.volumes?.map((volume) => volume.persistentVolumeClaim?.claimName)).toContain(
    (await claimOfDisk('plugged'))?.metadata.name,
  );
});

test.concurrent('a ReadWriteMany disk is restored in a class that no longer offers that', async () => {
  const { vm, space, claim, manifest } = sample('narrowed', { storageClassName: 'narrowed' });
  claim.spec.accessModes = ['ReadWriteMany'];
  for (const site of [lab.cluster1, lab.cluster2]) await site.applyAll(storageClassOffering('narrowed', {}));
  await lab.cluster1.createAll(space, claim, manifest);
  await protect(vm);
  await lab.cluster2.kubectl(['delete', 'storageclass', 'narrowed']);
  await lab.cluster2.applyAll(storageClassOffering('narrowed', { accessModes: ['ReadWriteOnce'] }));

  const { claimOfDisk } = await passDrill(vm);
  expect((await claimOfDisk('disk0'))?.status?.accessModes).toEqual(['ReadWriteOnce']);
});

test.concurrent('delete protection, whether copied or set in the sandbox, does not hold up the clean-up', async () => {
  const vm = await lab.createVm(
    { namespace: 'delete-protected', name: 'vm' },
    { labels: { [DELETE_PROTECTION]: 'true' } },
  );
  await protect(vm);
  const { drill, namespace, copy } = await passDrill(vm);
  expect((await lab.cluster2.get(virtualMachines, copy))?.metadata.labels).not.toHaveProperty([DELETE_PROTECTION]);

  await lab.cluster2.patch(virtualMachines, copy, { metadata: { labels: { [DELETE_PROTECTION]: 'true' } } });
  await expect(lab.cluster2.delete(virtualMachines, copy)).rejects.toThrow(DELETE_PROTECTION);
  await lab.manager.delete(testFailovers, drill.metadata);
  await lab.manager.untilGone(testFailovers, drill.metadata);
  expect(await lab.cluster2.get(namespaces, { name: namespace })).toBeUndefined();
});

test.concurrent("a sandbox gets a primary network of its own, and no copy starts on production's", async () => {
  const { vm, space, claim, manifest, named } = sample('tenant');
  const addressing = { type: 'ovn-k8s-cni-overlay', topology: 'layer2', role: 'primary', subnets: '10.9.0.0/24' };
  const networkIn = (namespace: string) => ({
    ...networkManifest(namespace, 'production'),
    spec: { config: JSON.stringify({ ...addressing, name: 'production' }) },
  });
  space.metadata.labels = { [PRIMARY_LABEL]: '' };
  await lab.cluster2.createAll(space, networkIn(vm.namespace));
  await lab.cluster1.createAll(space, networkIn(vm.namespace), claim, manifest);
  await protect(vm);

  const { namespace } = await passDrill(vm);
  expect((await lab.cluster2.get(namespaces, { name: namespace }))?.metadata.labels).toHaveProperty([PRIMARY_LABEL]);
  const networks = await lab.cluster2.list(networkAttachmentDefinitions, { namespace });
  expect(networks.map(({ spec }) => JSON.parse(spec.config!))).toEqual([
    { ...addressing, name: expect.stringMatching(/^drill-/), netAttachDefName: `${namespace}/drill-primary` },
  ]);

  // While a missing member holds the next drill up, its sandbox gets what a ClusterUserDefinedNetwork would put there.
  await lab.manager.patch(protectionGroups, inZone('tenant'), { spec: { virtualMachines: [vm, named('absent')] } });
  const { metadata } = await lab.manager.create(testFailovers, testFailoverFor('tenant'));
  const selected = sandboxName({ metadata }, vm.namespace);
  await lab.cluster2.createAll({ ...space, metadata: { ...space.metadata, name: selected } }, networkIn(selected));
  await lab.manager.patch(protectionGroups, inZone('tenant'), { spec: { virtualMachines: [vm] } });
  await lab.manager.until(testFailovers, metadata, (latest) =>
    findCondition(latest, 'Succeeded')?.message.includes(`was given the primary network ${selected}/production`),
  );
  expect(await lab.cluster2.list(virtualMachineInstances, { namespace: selected })).toEqual([]);

  await lab.cluster2.delete(networkAttachmentDefinitions, named('production'));
  expect(findCondition(await drillOf(vm), 'Succeeded')).toMatchObject({
    reason: 'NoTestNetwork',
    message: expect.stringContaining('namespace tenant asks for a primary user-defined network, and has none'),
  });
});
