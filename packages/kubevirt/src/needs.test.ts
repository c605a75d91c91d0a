import { dependenciesOf } from './dependencies.ts';
import { declaresPersistentState } from './disks.ts';
import { launcherNodeSelector } from './launcher.ts';
import { sampleVm } from './vm.fixture.ts';

test.each([
  ['[{"configMap":{"name":"hook"}},{"image":"other"}]', ['hook']],
  ['[{"configmap":{"Name":"hook"}}]', ['hook']],
  ['[null, {"configMap":{"name":7}}]', []],
  ['not JSON', []],
])('the hook sidecars %s need the ConfigMaps %j', (sidecars, names) => {
  const vm = sampleVm();
  vm.spec.template.metadata = { annotations: { 'hooks.kubevirt.io/hookSidecars': sidecars } };
  expect(dependenciesOf(vm).flatMap(({ kind, name }) => (kind === 'ConfigMap' ? name : []))).toEqual(names);
});

const [TPM, EFI] = [
  { devices: { preferredTPM: { persistent: true } } },
  { firmware: { preferredEfi: { persistent: true } } },
];

test.each([
  [{}, TPM, true],
  [{}, EFI, true],
  [{ devices: { tpm: {} } }, TPM, false],
  [{ firmware: { bootloader: { bios: {} } } }, EFI, false],
  [{ firmware: { bootloader: { efi: { persistent: true } } } }, undefined, true],
])('whether a domain with %j and the preference %j has persistent state is %s', (domain, preference, expected) => {
  expect(declaresPersistentState({ domain: { devices: {}, ...domain } }, preference)).toBe(expected);
});

test('a node must have what KubeVirt asks for the VM and for its instancetype', () => {
  const vm = sampleVm();
  const features = [{ name: 'avx' }, { name: 'mpx', policy: 'disable' }];
  Object.assign(vm.spec.template.spec, { architecture: 'arm64', domain: { devices: {}, cpu: { features } } });
  expect(launcherNodeSelector(vm, { nodeSelector: { gpu: 'yes' }, cpu: { model: 'EPYC' } })).toEqual({
    'kubevirt.io/schedulable': 'true',
    'kubernetes.io/arch': 'arm64',
    'cpu-model.node.kubevirt.io/EPYC': 'true',
    'cpu-feature.node.kubevirt.io/avx': 'true',
    gpu: 'yes',
  });
});
