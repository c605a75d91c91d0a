import { expect } from '@jest/globals';
import { VMS, type VmManifest } from '../objects.ts';
import { addDisk, type Cases } from './stage.ts';

const refused =
  (words: RegExp, edit: (vm: VmManifest) => void): Cases[string] =>
  (stage) =>
    expect(stage.create({ runStrategy: 'Halted' }, edit)).rejects.toThrow(words);

export const admission: Cases = {
  'a VM is refused with both run policies': refused(/mutually exclusive/, ({ spec }) => (spec.running = true)),

  'a VM is refused with no run policy': refused(/must be specified/, ({ spec }) => delete spec.runStrategy),

  'a disk is refused without its volume': refused(/not found/, ({ spec }) => (spec.template.spec.volumes = [])),

  'a LUN is refused on an emptyDisk': refused(/lun.*DataVolume or PersistentVolumeClaim/, (vm) =>
    addDisk(vm, { name: 'raw', emptyDisk: { capacity: '16Mi' } }, { lun: { bus: 'scsi' } }),
  ),

  'a template is refused if no volume uses it': refused(/must be referenced/, ({ spec }) => {
    const storage = { resources: { requests: { storage: '16Mi' } } };
    spec.dataVolumeTemplates = [{ metadata: { name: 'unused' }, spec: { source: { blank: {} }, storage } }];
  }),

  async 'a new VM is given a machine type and a random firmware identity'(stage) {
    const { spec } = await stage.create({ runStrategy: 'Halted' });
    const random = expect.stringMatching(/^.{14}4.{21}$/);
    expect(spec.template).toMatchObject({
      metadata: { annotations: { 'kubevirt.io/pci-topology-version': 'v3' } },
      spec: {
        architecture: 'amd64',
        domain: { machine: { type: 'q35' }, resources: {}, firmware: { uuid: random, serial: random } },
      },
    });
  },

  async 'a VM that loses its firmware identity gets a UUID from its name, and no serial'(stage) {
    await stage.create({ runStrategy: 'Halted' });
    await stage.site.jsonPatch(VMS, stage.vm, [{ op: 'remove', path: '/spec/template/spec/domain/firmware' }]);
    const { spec } = await stage.untilVm((vm) => vm.spec.template.spec.domain.firmware);
    expect(spec.template.spec.domain.firmware).toEqual({ uuid: 'd633a622-2335-5606-93ae-d432b7c7f2d2' });
  },
};
