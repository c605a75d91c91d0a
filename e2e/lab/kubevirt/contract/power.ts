import { expect } from '@jest/globals';
import { pods } from '@site-recovery/kube';
import { hasEnded, VMIS, VMS } from '../objects.ts';
import { conditionOf, type Cases, type Stage } from './stage.ts';

/** Keeps the VMI from going until the returned function is called. */
async function holdInstance({ site, vm }: Stage): Promise<() => Promise<unknown>> {
  await site.jsonPatch(VMIS, vm, [{ op: 'add', path: '/metadata/finalizers/0', value: 'lab.invalid/held' }]);
  return () => site.jsonPatch(VMIS, vm, [{ op: 'remove', path: '/metadata/finalizers/0' }]);
}

export const power: Cases = {
  async 'Always starts a guest again after a shutdown and after a crash'(stage) {
    const first = await stage.run();
    await stage.shutDown();
    const second = await stage.untilReady(first);
    await stage.crash();
    expect((await stage.untilReady(second)).status?.phase).toBe('Running');
  },

  async 'RerunOnFailure starts a guest again after a crash, but after an eviction only when asked'(stage) {
    const first = await stage.run({ runStrategy: 'RerunOnFailure' });
    await stage.crash();
    const second = await stage.untilReady(first);
    const versions = await stage.site.record(VMIS, stage.vm);
    await stage.evict('launcher');
    await stage.untilVm(({ status }) => !status?.created && status?.printableStatus === 'Stopped');
    expect(await stage.instanceAtRest()).toBeUndefined();
    expect((await versions()).at(-1)?.status?.phase).toBe('Succeeded');
    await stage.ask('start');
    await stage.untilReady(second);
  },

  async 'RerunOnFailure starts a halted VM whose VMI has gone'(stage) {
    const first = await stage.run({ runStrategy: 'RerunOnFailure' });
    await stage.edit({ runStrategy: 'Halted' });
    await stage.untilVm(({ status }) => !status?.created && status?.runStrategy === 'Halted');
    await stage.edit({ runStrategy: 'RerunOnFailure' });
    expect((await stage.untilReady(first)).status?.phase).toBe('Running');
  },

  async 'RerunOnFailure starts nothing if it is set while the deleted VMI lingers as Succeeded'(stage) {
    await stage.run({ runStrategy: 'RerunOnFailure' });
    const release = await holdInstance(stage);
    await stage.edit({ runStrategy: 'Halted' });
    expect(await stage.untilVmi(hasEnded)).toMatchObject({
      metadata: { deletionTimestamp: expect.any(String) },
      status: { phase: 'Succeeded' },
    });
    await stage.untilVm(({ status }) => status?.runStrategy === 'Halted' && status.printableStatus === 'Stopped');
    await stage.edit({ runStrategy: 'RerunOnFailure' });
    await stage.untilVm(({ status }) => status?.runStrategy === 'RerunOnFailure');
    await release();
    await stage.untilVm(({ status }) => !status?.created);
    expect(await stage.instanceAtRest()).toBeUndefined();
  },

  async 'a deleted VMI stays for as long as its launcher does, and a deleted VM for as long as its VMI'(stage) {
    await stage.run({ lingerMs: 600_000 });
    await stage.site.delete(VMS, stage.vm);
    await stage.untilVmi(({ status }) => status?.phase === 'Succeeded');
    const launcher = await stage.pod('launcher', ({ metadata }) => metadata.deletionTimestamp);
    expect(await stage.site.get(VMS, stage.vm)).toBeDefined();
    await stage.site.delete(pods, launcher.metadata, { gracePeriodSeconds: 0 });
    await stage.site.untilGone(VMS, stage.vm);
  },

  async 'Once keeps its finished VMI, takes no start request, and runs again if that VMI is deleted'(stage) {
    const first = await stage.run({ runStrategy: 'Once' });
    await stage.evict('launcher');
    await stage.untilVm(({ status }) => status?.printableStatus === 'Stopped');
    expect(await stage.instanceAtRest()).toMatchObject({
      metadata: { uid: first.metadata.uid },
      status: { phase: 'Succeeded' },
    });
    await expect(stage.ask('start')).rejects.toMatchObject({ code: 409 });
    await stage.site.delete(VMIS, stage.vm);
    await stage.untilReady(first);
  },

  async 'Manual starts, restarts and stops on request, and keeps a VMI that has crashed'(stage) {
    const first = await stage.run({ runStrategy: 'Manual' });
    await expect(stage.ask('start')).rejects.toThrow('already running');
    await stage.ask('restart');
    const second = await stage.untilReady(first);
    await stage.crash();
    await stage.untilVm(({ status }) => status?.printableStatus === 'Stopped');
    expect((await stage.instanceAtRest())?.status?.phase).toBe('Failed');
    await stage.ask('start');
    await stage.untilReady(second);
    await stage.ask('stop');
    const { spec } = await stage.untilVm(({ status }) => !status?.created && !status?.stateChangeRequests);
    expect([spec.runStrategy, await stage.instanceAtRest()]).toEqual(['Manual', undefined]);
    await expect(stage.ask('stop')).rejects.toThrow('not running');
  },

  async 'start and stop rewrite Halted and Always, and no strategy is recorded before the first VMI'(stage) {
    await stage.create({ runStrategy: 'Halted' });
    const { status } = await stage.untilVm((vm) => conditionOf(vm, 'Ready'));
    expect([status?.printableStatus, status?.runStrategy]).toEqual(['Stopped', undefined]);
    await expect(stage.ask('restart')).rejects.toMatchObject({ code: 409 });
    await stage.ask('start');
    await stage.untilVm((vm) => vm.status?.ready && vm.spec.runStrategy === 'Always');
    await stage.ask('stop');
    expect((await stage.untilVm((vm) => !vm.status?.created)).spec.runStrategy).toBe('Halted');
  },

  async 'a start request that is left on a halted VM turns it to Always'(stage) {
    await stage.create({ runStrategy: 'Halted' });
    const status = { stateChangeRequests: [{ action: 'Start' }] };
    await stage.site.patch(VMS, stage.vm, { status }, { subresource: 'status' });
    expect((await stage.untilVm((vm) => vm.status?.ready)).spec.runStrategy).toBe('Always');
  },

  async 'a change to the template needs a restart, which clears the condition'(stage) {
    const first = await stage.run();
    await stage.edit({ template: { spec: { hostname: 'renamed' } } });
    await stage.untilVm((vm) => conditionOf(vm, 'RestartRequired')?.status === 'True');
    await stage.ask('restart');
    expect((await stage.untilReady(first)).spec).toMatchObject({ hostname: 'renamed' });
    await stage.untilVm((vm) => !conditionOf(vm, 'RestartRequired'));
  },

  async 'a guest that is to migrate and cannot is not evicted'(stage) {
    await stage.run({ instanceSpec: { evictionStrategy: 'LiveMigrate' } });
    await expect(stage.evict('launcher')).rejects.toThrow('not live-migratable');
  },

  async 'an eviction under the strategy External only marks the VMI'(stage) {
    const { status } = await stage.run({ instanceSpec: { evictionStrategy: 'External' } });
    await expect(stage.evict('launcher')).rejects.toThrow('evacuation');
    await stage.untilVmi((vmi) => vmi.status?.evacuationNodeName === status?.nodeName);
  },

  async 'a guest with an agent is frozen and thawed'(stage) {
    await stage.run({ guestAgent: true });
    await stage.ask('freeze', { unfreezeTimeout: '5m' }, 'virtualmachineinstances');
    await stage.untilVmi(({ status }) => status?.fsFreezeStatus === 'frozen');
    await stage.ask('unfreeze', {}, 'virtualmachineinstances');
    expect((await stage.lab.untilWriting(stage.vm, 'cluster1')).lost).toBe(0);
  },
};
