import { expect } from '@jest/globals';
import { keyOf } from '@site-recovery/kube';
import { plugging } from '../../../harness/virtctl.ts';
import { claimsOf } from '../../pods/scheduler.ts';
import { claimManifest } from '../../sample-vm.ts';
import { waitFor } from '../../wait-for.ts';
import { VMS, type VmiSpec } from '../objects.ts';
import { conditionOf, type Cases, type Stage } from './stage.ts';

const hasExtra = ({ volumes }: VmiSpec): boolean => volumes?.some(({ name }) => name === 'extra') ?? false;

async function runAndPlug(stage: Stage, target: 'virtualmachines' | 'virtualmachineinstances'): Promise<void> {
  const claim = stage.named('extra');
  await stage.site.createAll(claimManifest(claim));
  await stage.run();
  await stage.ask('addvolume', plugging('extra', 'extra'), target);
  await waitFor('a write to the new disk', async () => (await stage.lab.readClaim('cluster1', keyOf(claim))).lastWrite);
}

export const hotplug: Cases = {
  async 'a hotpluggable claim is in an attachment pod that follows the launcher, and that cannot be evicted'(stage) {
    await stage.run({}, ({ spec: { template } }) => {
      template.spec.volumes = [{ name: 'disk0', persistentVolumeClaim: { claimName: 'vm-disk0', hotpluggable: true } }];
    });
    const [launcher, attachment] = [await stage.pod('launcher'), await stage.pod('attachment')];
    expect([claimsOf(launcher), claimsOf(attachment)]).toEqual([[], ['vm-disk0']]);
    expect(attachment.spec?.nodeName).toBe(launcher.spec?.nodeName);
    expect(attachment.metadata.ownerReferences?.[0]?.uid).toBe(launcher.metadata.uid);
    await expect(stage.evict('attachment')).rejects.toThrow('hotplug pod');
    await stage.lab.untilWriting(stage.vm, 'cluster1');
  },

  async 'addvolume and removevolume change a VM and its running guest, with no restart'(stage) {
    await runAndPlug(stage, 'virtualmachines');
    const vm = await stage.untilVm(({ spec, status }) => hasExtra(spec.template.spec) && !status?.volumeRequests);
    expect(vm.spec.template.spec.volumes?.[1]?.persistentVolumeClaim).toEqual({
      claimName: 'extra',
      hotpluggable: true,
    });
    expect(conditionOf(vm, 'RestartRequired')).toBeUndefined();
    await expect(stage.ask('addvolume', plugging('again', 'extra'))).rejects.toThrow('already exists');
    await expect(stage.ask('removevolume', { name: 'disk0' })).rejects.toThrow('not hotpluggable');

    await stage.ask('removevolume', { name: 'extra' });
    await stage.untilVm(({ spec, status }) => !hasExtra(spec.template.spec) && !status?.volumeRequests);
    await waitFor('the attachment pod to go', async () => (await stage.pods('attachment')).length === 0);
    expect(await stage.lab.untilWriting(stage.vm, 'cluster1')).toMatchObject({ lost: 0, dualWriters: 0 });
  },

  async 'of a request that names both a claim and a DataVolume, only the claim is added'(stage) {
    await stage.site.createAll(claimManifest(stage.named('extra')));
    await stage.run();
    const persistentVolumeClaim = { claimName: 'extra', hotpluggable: true };
    const volumeSource = { persistentVolumeClaim, dataVolume: { name: 'other' } };
    const addVolumeOptions = { name: 'extra', disk: { name: 'extra', disk: { bus: 'scsi' } }, volumeSource };
    await stage.site.patch(
      VMS,
      stage.vm,
      { status: { volumeRequests: [{ addVolumeOptions }] } },
      { subresource: 'status' },
    );
    const vm = await stage.untilVm(({ spec, status }) => hasExtra(spec.template.spec) && !status?.volumeRequests);
    expect(vm.spec.template.spec.volumes?.[1]).toEqual({ name: 'extra', persistentVolumeClaim });
  },

  async 'addvolume on a VMI gives the guest a disk that its VM does not list'(stage) {
    await runAndPlug(stage, 'virtualmachineinstances');
    expect((await stage.instanceAtRest())?.spec.volumes).toHaveLength(2);
    expect((await stage.site.get(VMS, stage.vm))?.spec.template.spec.volumes).toHaveLength(1);
  },
};
