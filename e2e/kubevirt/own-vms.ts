// A VM of each kind that KubeVirt has an example of, and of a few that it has not.
import { claimManifest, vmManifest, type VmOptions } from '../harness/standalone.ts';
import { addDisk } from '../lab/kubevirt/contract/stage.ts';
import type { VmManifest } from '../lab/kubevirt/objects.ts';
import type { Specimen } from './specimen.ts';

const INSTANCETYPE_API = 'instancetype.kubevirt.io/v1beta1';
const SIZE = { cpu: { guest: 2 }, memory: { guest: '1Gi' } };
const STORAGE = { resources: { requests: { storage: '16Mi' } } };

const WINDOWS = {
  devices: { preferredDiskBus: 'sata', preferredTPM: { persistent: true } },
  features: { preferredSmm: {}, preferredHyperv: { vpindex: {}, synic: {}, frequencies: {}, reenlightenment: {} } },
  firmware: { preferredEfi: { persistent: true, secureBoot: true } },
};

/** Adds an object that the VM needs, and returns a reference to it. */
type Provide = (apiVersion: string, kind: string, name: string, body: object) => { kind: string; name: string };

function specimen(
  namespace: string,
  title: string,
  options: VmOptions,
  edit?: (vm: VmManifest, provide: Provide) => void,
): Specimen {
  const vm = vmManifest({ namespace, name: 'vm' }, { runStrategy: 'Halted', ...options }) as unknown as VmManifest;
  const companions: object[] = Array.from({ length: options.disks ?? 1 }, (_, index) =>
    claimManifest({ namespace, name: `vm-disk${index}` }, options),
  );
  const onBothSites: object[] = [];
  edit?.(vm, (apiVersion, kind, name, body) => {
    if (/Cluster|Class/.test(kind)) onBothSites.push({ apiVersion, kind, metadata: { name }, ...body });
    else companions.push({ apiVersion, kind, metadata: { namespace, name }, ...body });
    return { kind, name };
  });
  return { title, vm, companions, onBothSites };
}

export const ownVms = (): Specimen[] => [
  specimen(
    'claims',
    'a VM with two Filesystem claims and no interface listed',
    { disks: 2, volumeMode: 'Filesystem' },
    ({ spec }) => {
      delete spec.template.spec.networks;
      delete spec.template.spec.domain.devices.interfaces;
    },
  ),

  specimen('cloned', 'a VM that is cloned from a DataSource of its first site', { disks: 0 }, (vm, provide) => {
    const source = { pvc: { namespace: 'cloned', name: 'golden' } };
    const sourceRef = provide('cdi.kubevirt.io/v1beta1', 'DataSource', 'image', { spec: { source } });
    vm.spec.dataVolumeTemplates = [{ metadata: { name: 'root' }, spec: { sourceRef, storage: STORAGE } }];
    addDisk(vm, { name: 'root', dataVolume: { name: 'root' } });
  }),

  specimen(
    'windows',
    'a Windows VM with a cluster instancetype, and a preference for TPM and EFI state',
    {},
    ({ spec }, provide) => {
      spec.instancetype = provide(INSTANCETYPE_API, 'VirtualMachineClusterInstancetype', 'medium', { spec: SIZE });
      spec.preference = provide(INSTANCETYPE_API, 'VirtualMachinePreference', 'desktop', { spec: WINDOWS });
      delete spec.template.spec.domain.memory;
    },
  ),

  specimen(
    'hooked',
    'a RerunOnFailure VM with a hook sidecar, cloud-init and a priority',
    { runStrategy: 'RerunOnFailure' },
    (vm, provide) => {
      const { template } = vm.spec;
      const script = provide('v1', 'ConfigMap', 'hook', { data: { run: 'true' } });
      const configMap = { name: script.name, key: 'run', hookPath: '/usr/bin/onDefineDomain' };
      const sidecars = [{ image: 'lab.invalid/sidecar', args: ['--version', 'v1alpha2'], configMap }];
      template.metadata = { annotations: { 'hooks.kubevirt.io/hookSidecars': JSON.stringify(sidecars) } };
      const users = provide('v1', 'Secret', 'users', { stringData: { userdata: '#cloud-config' } });
      addDisk(vm, { name: 'init', cloudInitNoCloud: { secretRef: { name: users.name } } });
      template.spec.priorityClassName = provide('scheduling.k8s.io/v1', 'PriorityClass', 'important', {
        value: 1000,
      }).name;
    },
  ),

  specimen('plugged', 'a Manual VM whose only disk is hotpluggable', { runStrategy: 'Manual' }, ({ spec }) => {
    spec.template.spec.volumes = [
      { name: 'disk0', persistentVolumeClaim: { claimName: 'vm-disk0', hotpluggable: true } },
    ];
  }),
];
