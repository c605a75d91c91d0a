import { expect } from '@jest/globals';
import { controllerRevisions, persistentVolumeClaims } from '@site-recovery/kube';
import { claimsOf } from '../../pods/scheduler.ts';
import { STATE_LABEL, VMS, type Vm } from '../objects.ts';
import { conditionOf, type Cases, type Stage } from './stage.ts';

const apiVersion = 'instancetype.kubevirt.io/v1beta1';
const kind = 'VirtualMachineInstancetype';

/** Resolves to the VM, once its status names a revision of the instancetype `small`. */
async function createSized(stage: Stage, runStrategy: string): Promise<Vm> {
  const sizes = Object.entries({ small: 1, large: 4 }).map(([name, guest]) => {
    return { apiVersion, kind, metadata: stage.named(name), spec: { cpu: { guest }, memory: { guest: '128Mi' } } };
  });
  await stage.site.createAll(sizes);
  await stage.create({ runStrategy }, ({ spec }) => {
    spec.instancetype = { kind, name: 'small' };
    delete spec.template.spec.domain.memory;
  });
  return stage.untilVm(revisionName);
}

const revisionName = ({ status }: Vm): string => status?.instancetypeRef?.controllerRevisionRef?.name ?? '';

const stateAskedBy =
  (spec: object) =>
  async (stage: Stage): Promise<void> => {
    const preference = { kind: 'VirtualMachinePreference', name: 'secure' };
    await stage.site.createAll({ apiVersion, kind: preference.kind, metadata: stage.named(preference.name), spec });
    await stage.run({}, (vm) => (vm.spec.preference = preference));
    const selection = { namespace: stage.namespace, labelSelector: { [STATE_LABEL]: 'vm' } };
    const [claim] = await stage.site.list(persistentVolumeClaims, selection);
    expect(claim).toMatchObject({
      metadata: { ownerReferences: [{ kind: VMS.kind }] },
      spec: { volumeMode: 'Filesystem' },
    });
    expect(claimsOf(await stage.pod('launcher'))).toContain(claim?.metadata.name);
  };

export const instancetypes: Cases = {
  async 'an instancetype is frozen in a labelled revision that only the status names'(stage) {
    const vm = await createSized(stage, 'Always');
    expect(vm.spec.instancetype).toEqual({ kind, name: 'small' });
    expect((await stage.site.get(controllerRevisions, stage.named(revisionName(vm))))?.metadata).toMatchObject({
      ownerReferences: [{ uid: vm.metadata.uid }],
      labels: { 'instancetype.kubevirt.io/object-version': 'v1beta1', 'instancetype.kubevirt.io/object-name': 'small' },
    });
    const first = await stage.untilReady();
    await stage.edit({ instancetype: { name: 'large' } });
    await stage.untilVm((now) => revisionName(now).includes('large'));
    await stage.ask('restart');
    const second = await stage.untilReady(first);
    expect([first, second].map(({ spec }) => spec.domain.cpu?.sockets)).toEqual([1, 4]);
  },

  async 'a revision that has lost its labels is deleted, and the VM that names it fails'(stage) {
    const original = await stage.site.until(
      controllerRevisions,
      stage.named(revisionName(await createSized(stage, 'Halted'))),
    );
    await stage.site.create(controllerRevisions, { metadata: stage.named('bare'), revision: 0, data: original.data });
    const { spec } = await stage.untilVm(revisionName);
    const copy = stage.named('copy');
    const instancetype = { ...spec.instancetype, revisionName: 'bare' };
    await stage.site.create(VMS, { metadata: copy, spec: { ...spec, instancetype } });
    await stage.site.untilGone(controllerRevisions, stage.named('bare'));
    const failed = await stage.site.until(VMS, copy, (vm) =>
      conditionOf(vm, 'Failure')?.message?.includes('not found'),
    );
    expect(conditionOf(failed, 'Failure')?.message).toContain('bare');
  },

  async "a matcher's name cannot change while its revisionName stays"(stage) {
    await stage.edit({ instancetype: { revisionName: revisionName(await createSized(stage, 'Halted')) } });
    await expect(stage.edit({ instancetype: { name: 'large' } })).rejects.toThrow(/revisionName/i);
    await stage.edit({ instancetype: { name: 'large', revisionName: null } });
    await stage.untilVm((vm) => revisionName(vm).includes('large'));
  },

  async 'a VM cannot set the memory that its instancetype sets'(stage) {
    await createSized(stage, 'Halted');
    const domain = { memory: { guest: '256Mi' } };
    await expect(stage.edit({ template: { spec: { domain } } })).rejects.toThrow('conflicts');
  },

  'a preference for a persistent TPM gives the VM a state claim': stateAskedBy({
    devices: { preferredTPM: { persistent: true } },
  }),

  'a preference for persistent EFI gives the VM a state claim': stateAskedBy({
    firmware: { preferredEfi: { persistent: true, secureBoot: false } },
  }),
};
