import { expect } from '@jest/globals';
import { configMaps, nodes, secrets } from '@site-recovery/kube';
import { claimManifest, networkManifest } from '../../sample-vm.ts';
import { DATA_SOURCES, DATA_VOLUMES, VMIS } from '../objects.ts';
import { addDisk, conditionOf, type Cases, type Stage } from './stage.ts';

async function untilStuck(stage: Stage, naming: string): Promise<void> {
  const vmi = await stage.untilVmi((now) => conditionOf(now, 'Synchronized')?.message?.includes(naming));
  expect([vmi.status?.phase, await stage.pods('launcher')]).toEqual(['Pending', []]);
}

export const needs: Cases = {
  async 'a VM gets no launcher without its claim'(stage) {
    await stage.create({ disks: 2 });
    await untilStuck(stage, 'vm-disk1');
    await stage.untilVm(({ status }) => status?.printableStatus === 'ErrorPvcNotFound');
    await stage.site.createAll(claimManifest(stage.named('vm-disk1')));
    await stage.untilReady();
  },

  async "a VM gets no launcher without its hook sidecar's ConfigMap"(stage) {
    const configMap = { name: 'script', key: 'hook.sh', hookPath: '/usr/bin/onDefineDomain' };
    const sidecars = JSON.stringify([{ image: 'lab.invalid/sidecar', args: ['--version', 'v1alpha2'], configMap }]);
    await stage.create({}, ({ spec }) => {
      spec.template.metadata = { annotations: { 'hooks.kubevirt.io/hookSidecars': sidecars } };
    });
    await untilStuck(stage, 'script');
    await stage.site.create(configMaps, { metadata: stage.named('script'), data: { 'hook.sh': '' } });
    await stage.untilReady();
  },

  async 'a VM gets no launcher without its secondary network'(stage) {
    await stage.create({}, ({ spec: { template } }) => {
      template.spec.networks?.push({ name: 'lan', multus: { networkName: 'vlan' } });
      template.spec.domain.devices.interfaces?.push({ name: 'lan', bridge: {} });
    });
    await untilStuck(stage, 'vlan');
    await stage.site.createAll(networkManifest(stage.namespace, 'vlan'));
    await stage.untilReady();
  },

  async 'a VM that shares an emptyDisk by virtiofs is admitted, and gets no launcher'(stage) {
    await stage.create({}, ({ spec: { template } }) => {
      template.spec.volumes?.push({ name: 'shared', emptyDisk: { capacity: '16Mi' } });
      Object.assign(template.spec.domain.devices, { filesystems: [{ name: 'shared', virtiofs: {} }] });
    });
    await untilStuck(stage, 'shared');
  },

  async 'a launcher waits for a Secret, and the VMI says only that it is Scheduling'(stage) {
    await stage.create({}, (vm) => addDisk(vm, { name: 'init', cloudInitNoCloud: { secretRef: { name: 'users' } } }));
    await stage.pod('launcher', ({ status }) =>
      status?.containerStatuses?.[0]?.state?.waiting?.message?.includes('users'),
    );
    const vmi = await stage.untilVmi(({ status }) => status?.phase === 'Scheduling');
    expect(JSON.stringify(vmi.status?.conditions ?? [])).not.toContain('users');
    await stage.site.create(secrets, { metadata: stage.named('users'), stringData: { userdata: '' } });
    await stage.untilReady();
  },

  async 'a launcher runs as user 107, and only on a node that is marked schedulable'(stage) {
    const node = { name: stage.namespace };
    const [model] = await stage.site.list(nodes);
    const labels = {
      ...model?.metadata.labels,
      'kubernetes.io/hostname': node.name,
      'kubevirt.io/schedulable': 'false',
    };
    await stage.site.create(nodes, { metadata: { ...node, labels } });
    await stage.create({ instanceSpec: { nodeSelector: { 'kubernetes.io/hostname': node.name } } });
    await stage.untilVm(({ status }) => status?.printableStatus === 'ErrorUnschedulable');
    expect((await stage.pod('launcher')).spec).toMatchObject({
      nodeSelector: { 'kubevirt.io/schedulable': 'true' },
      securityContext: { runAsUser: 107 },
    });
    await stage.site.delete(nodes, node);
  },

  async "a template's DataSource must exist even for a halted VM, whose Failure condition says so"(stage) {
    const storage = { resources: { requests: { storage: '16Mi' } } };
    const spec = { sourceRef: { kind: 'DataSource', name: 'image' }, storage };
    const { metadata } = await stage.create({ runStrategy: 'Halted' }, (vm) => {
      vm.spec.dataVolumeTemplates = [{ metadata: { name: 'root' }, spec }];
      addDisk(vm, { name: 'root', dataVolume: { name: 'root' } });
    });
    await stage.untilVm((vm) => conditionOf(vm, 'Failure')?.message?.includes('"image" not found'));
    expect(await stage.site.get(DATA_VOLUMES, stage.named('root'))).toBeUndefined();

    const source = { pvc: stage.named('vm-disk0') };
    await stage.site.create(DATA_SOURCES, { metadata: stage.named('image'), spec: { source } });
    await stage.untilVm((vm) => !conditionOf(vm, 'Failure'));
    const volume = await stage.site.until(DATA_VOLUMES, stage.named('root'));
    expect([volume.spec, volume.metadata.ownerReferences?.[0]?.uid]).toEqual([{ source, storage }, metadata.uid]);
    await stage.ask('start');
    await stage.untilReady();
  },

  async 'a VM that lists no interface is given one on the pod network, with a new MAC at each start'(stage) {
    const first = await stage.run({}, ({ spec: { template } }) => {
      delete template.spec.networks;
      delete template.spec.domain.devices.interfaces;
    });
    expect(first.spec).toMatchObject({
      networks: [{ name: 'default', pod: {} }],
      domain: { devices: { interfaces: [{ name: 'default', bridge: {} }] } },
    });
    await stage.site.delete(VMIS, stage.vm);
    const macs = [first, await stage.untilReady(first)].map(({ status }) => status?.interfaces?.[0]?.mac);
    expect(new Set(macs).size).toBe(2);
  },
};
