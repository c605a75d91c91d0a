// The claims and volumes that placement makes for each disk.
import {
  derivedName,
  drbdResources,
  frontendClaimName,
  frontendDevicePath,
  LABELS,
  metadataClaimName,
  PRODUCT,
  vmId,
  type DrbdResource,
  type DrbdVolume,
} from '@site-recovery/api';
import {
  ownerReference,
  type ObjectMeta,
  type PersistentVolume,
  type PersistentVolumeClaim,
} from '@site-recovery/kube';
import { PERSISTENT_STATE_LABEL } from '@site-recovery/kubevirt';

const labelsOf = (resource: DrbdResource): Record<string, string> => ({
  [LABELS.partOf]: PRODUCT,
  [LABELS.protected]: vmId(resource.metadata),
});

export const ownedMetadata = (resource: DrbdResource, name: string): ObjectMeta => ({
  name,
  namespace: resource.metadata.namespace,
  labels: labelsOf(resource),
  ownerReferences: [ownerReference(drbdResources, resource)],
});

export const isOwnedBy = (resource: DrbdResource, { metadata }: { metadata: ObjectMeta }): boolean =>
  metadata.ownerReferences?.some(({ uid }) => uid === resource.metadata.uid) ?? false;

export const metadataClaim = (resource: DrbdResource, volume: DrbdVolume): PersistentVolumeClaim => ({
  metadata: ownedMetadata(resource, metadataClaimName(resource.metadata.name, volume.disk)),
  spec: {
    accessModes: [volume.sharedMetadata ? 'ReadWriteMany' : 'ReadWriteOnce'],
    volumeMode: 'Block',
    storageClassName: volume.storageClassName,
    resources: { requests: { storage: String(volume.metadataBytes) } },
  },
});

export interface Frontend {
  volume: PersistentVolume;
  claim: PersistentVolumeClaim;
}

/** Without mobility the volume is tied to one node, and that cannot change. So each node gets its own, behind one claim name. */
export function frontend(resource: DrbdResource, volume: DrbdVolume, hostname: string): Frontend {
  const { name: vm, namespace, uid = '' } = resource.metadata;
  const { mobility } = resource.status ?? {};
  const metadata = ownedMetadata(resource, frontendClaimName(vm, volume.disk));
  const volumeName = derivedName(namespace, vm, volume.disk, String(volume.number), uid, mobility ?? hostname);
  const storage = String(volume.slotBytes ?? volume.sizeBytes ?? volume.claimBytes);
  const [key, value] = mobility ? ['kubernetes.io/os', 'linux'] : ['kubernetes.io/hostname', hostname];
  const shared = {
    accessModes: [mobility === 'Migratable' ? 'ReadWriteMany' : 'ReadWriteOnce'],
    volumeMode: volume.persistentState ? 'Filesystem' : 'Block',
    storageClassName: '',
  };
  // KubeVirt takes the labelled claim for the VM's state, so the label waits until the state has been copied in.
  const holdsState = volume.persistentState && !volume.seed;
  return {
    volume: {
      metadata: { name: volumeName, labels: labelsOf(resource) },
      spec: {
        ...shared,
        capacity: { storage },
        persistentVolumeReclaimPolicy: 'Retain',
        claimRef: { namespace, name: metadata.name },
        local: { path: frontendDevicePath(uid, volume.number), fsType: volume.persistentState ? 'ext4' : undefined },
        // Its device may be taken away before kubelet unmounts it.
        mountOptions: mobility && volume.persistentState ? ['sync'] : undefined,
        nodeAffinity: {
          required: {
            nodeSelectorTerms: [{ matchExpressions: [{ key, operator: 'In', values: [value] }] }],
          },
        },
      },
    },
    claim: {
      metadata: { ...metadata, labels: { ...metadata.labels, ...(holdsState && { [PERSISTENT_STATE_LABEL]: vm }) } },
      spec: { ...shared, volumeName, resources: { requests: { storage } } },
    },
  };
}
