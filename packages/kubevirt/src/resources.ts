import type { Resource } from '@site-recovery/api';
import type {
  DataVolume,
  NetworkAttachmentDefinition,
  StorageProfile,
  VirtualMachine,
  VirtualMachineInstance,
  VirtualMachineSnapshot,
  VirtualMachineSnapshotContent,
  VolumeGroupSnapshot,
  VolumeSnapshot,
  VolumeSnapshotClass,
  VolumeSnapshotContent,
} from './types.ts';

function resource<T>(groupVersion: string, kind: string, plural: string, namespaced = true): Resource<T> {
  const [group = '', version = ''] = groupVersion.split('/');
  return { group, version, kind, plural, namespaced };
}

const KUBEVIRT = 'kubevirt.io/v1';
const VM_SNAPSHOTS = 'snapshot.kubevirt.io/v1beta1';
const SNAPSHOTS = 'snapshot.storage.k8s.io/v1';

export const virtualMachines = resource<VirtualMachine>(KUBEVIRT, 'VirtualMachine', 'virtualmachines');
export const virtualMachineInstances = resource<VirtualMachineInstance>(
  KUBEVIRT,
  'VirtualMachineInstance',
  'virtualmachineinstances',
);
export const virtualMachineSnapshots = resource<VirtualMachineSnapshot>(
  VM_SNAPSHOTS,
  'VirtualMachineSnapshot',
  'virtualmachinesnapshots',
);
export const virtualMachineSnapshotContents = resource<VirtualMachineSnapshotContent>(
  VM_SNAPSHOTS,
  'VirtualMachineSnapshotContent',
  'virtualmachinesnapshotcontents',
);
export const dataVolumes = resource<DataVolume>('cdi.kubevirt.io/v1beta1', 'DataVolume', 'datavolumes');
export const storageProfiles = resource<StorageProfile>(
  'cdi.kubevirt.io/v1beta1',
  'StorageProfile',
  'storageprofiles',
  false,
);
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

/** On a VolumeSnapshotContent: lets a claim of another volume mode be restored from it. */
export const ALLOW_MODE_CHANGE_ANNOTATION = 'snapshot.storage.kubernetes.io/allow-volume-mode-change';

/** Its version differs from one release to the next, so ask the cluster which one it serves. */
export const GROUP_SNAPSHOT_API = 'groupsnapshot.storage.k8s.io';

export const volumeGroupSnapshots = (version: string): Resource<VolumeGroupSnapshot> =>
  resource(`${GROUP_SNAPSHOT_API}/${version}`, 'VolumeGroupSnapshot', 'volumegroupsnapshots');

export const volumeGroupSnapshotClasses = (version: string): Resource<VolumeSnapshotClass> =>
  resource(`${GROUP_SNAPSHOT_API}/${version}`, 'VolumeGroupSnapshotClass', 'volumegroupsnapshotclasses', false);
