import type { Resource } from '@site-recovery/api';
import type {
  DataVolume,
  NetworkAttachmentDefinition,
  VirtualMachine,
  VirtualMachineInstance,
  VolumeSnapshot,
  VolumeSnapshotClass,
  VolumeSnapshotContent,
} from './types.ts';

function resource<T>(groupVersion: string, kind: string, plural: string, namespaced = true): Resource<T> {
  const [group = '', version = ''] = groupVersion.split('/');
  return { group, version, kind, plural, namespaced };
}

const KUBEVIRT = 'kubevirt.io/v1';
const SNAPSHOTS = 'snapshot.storage.k8s.io/v1';

export const virtualMachines = resource<VirtualMachine>(KUBEVIRT, 'VirtualMachine', 'virtualmachines');
export const virtualMachineInstances = resource<VirtualMachineInstance>(
  KUBEVIRT,
  'VirtualMachineInstance',
  'virtualmachineinstances',
);
export const dataVolumes = resource<DataVolume>('cdi.kubevirt.io/v1beta1', 'DataVolume', 'datavolumes');
export const networkAttachmentDefinitions = resource<NetworkAttachmentDefinition>(
  'k8s.cni.cncf.io/v1',
  'NetworkAttachmentDefinition',
  'network-attachment-definitions',
);
export const volumeSnapshots = resource<VolumeSnapshot>(SNAPSHOTS, 'VolumeSnapshot', 'volumesnapshots');
export const volumeSnapshotContents = resource<VolumeSnapshotContent>(
  SNAPSHOTS,
  'VolumeSnapshotContent',
  'volumesnapshotcontents',
  false,
);
export const volumeSnapshotClasses = resource<VolumeSnapshotClass>(
  SNAPSHOTS,
  'VolumeSnapshotClass',
  'volumesnapshotclasses',
  false,
);
