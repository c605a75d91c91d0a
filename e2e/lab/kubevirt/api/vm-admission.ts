// The defaults and refusals of KubeVirt's webhooks that a change to a VM's disks, identity or run policy can run into.
import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { claimBehind, MATCHERS, volumeAddedBy, type Vm } from '../objects.ts';

/** `old` is absent for a new VM, which alone is given a firmware identity. */
export function withDefaults(vm: Vm, old: Vm | undefined): Vm['spec'] {
  const spec = structuredClone(vm.spec);
  const metadata = (spec.template.metadata ??= {});
  const { domain } = spec.template.spec;
  spec.template.spec.architecture ??= 'amd64';
  (domain.machine ??= {}).type ??= 'q35';
  domain.resources ??= {};
  if (old) return spec;
  domain.firmware = { uuid: randomUUID(), serial: randomUUID(), ...domain.firmware };
  metadata.annotations = { 'kubevirt.io/pci-topology-version': 'v3', ...metadata.annotations };
  return spec;
}

function* diskFaults({ spec, status }: Vm): Generator<string> {
  const { volumes = [], domain } = spec.template.spec;
  for (const { metadata } of spec.dataVolumeTemplates ?? []) {
    if (!volumes.some((volume) => claimBehind(volume) === metadata.name))
      yield `the entry ${metadata.name} of spec.dataVolumeTemplates must be referenced by a volume`;
  }
  for (const { addVolumeOptions: add } of status?.volumeRequests ?? []) {
    const volume = volumes.find(({ name }) => name === add?.name);
    if (add && volume && !isDeepStrictEqual(volume, volumeAddedBy(add)))
      yield `the request to add ${add.name} conflicts with an existing volume`;
  }
  for (const { name, cdrom, lun } of domain.devices.disks ?? []) {
    const volume = volumes.find((candidate) => candidate.name === name);
    if (!volume && !cdrom) yield `the volume of the disk ${name} was not found`;
    if (volume && lun && !claimBehind(volume)) yield `the lun ${name} needs a DataVolume or PersistentVolumeClaim`;
  }
}

function* matcherFaults({ spec }: Vm, old: Vm | undefined): Generator<string> {
  if (spec.instancetype && spec.template.spec.domain.memory?.guest)
    yield 'spec.template.spec.domain.memory conflicts with the instancetype';
  for (const field of MATCHERS) {
    const [now, before] = [spec[field], old?.spec[field]];
    if (now?.revisionName && now.revisionName === before?.revisionName && now.name !== before.name)
      yield `spec.${field}.name cannot change while its revisionName stays the same`;
  }
}

export function* faultsOf(vm: Vm, old: Vm | undefined): Generator<string> {
  const { running, runStrategy } = vm.spec;
  if (running !== undefined && runStrategy) yield 'spec.running and spec.runStrategy are mutually exclusive';
  if (running === undefined && !runStrategy) yield 'spec.runStrategy must be specified';
  yield* diskFaults(vm);
  yield* matcherFaults(vm, old);
}
