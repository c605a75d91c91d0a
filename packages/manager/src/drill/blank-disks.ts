// What a copy has in place of the disks that are not replicated.
import type { PersistentVolumeClaim } from '@site-recovery/kube';
import { claimOf, type ClaimTemplate, type InstanceSpec, type Volume } from '@site-recovery/kubevirt';
import { blankName, drillLabels, sandboxName, type Drill } from './names.ts';

/** For a disk whose size nothing on the site tells. */
const FALLBACK_SIZE = '1Gi';

export interface BlankDisk {
  volume: Volume;
  claim?: PersistentVolumeClaim;
}

export const sourceClaimOf = (volume: Volume): string | undefined =>
  claimOf(volume) ?? volume.ephemeral?.persistentVolumeClaim?.claimName;

export const needsBlank = (volume: Volume): boolean =>
  sourceClaimOf(volume) !== undefined || volume.hostDisk !== undefined;

/** An emptyDisk is an image in one VM's pod: no LUN, no folder for virtiofs, and nothing that two VMs can share. */
function takesClaim({ domain: { devices } }: InstanceSpec, volume: Volume): boolean {
  const disk = devices.disks?.find(({ name }) => name === volume.name);
  const isFolder = devices.filesystems?.some(({ name }) => name === volume.name);
  return claimOf(volume) !== undefined && Boolean(isFolder || disk?.lun || disk?.cdrom || disk?.shareable);
}

/** `like` is the claim that a failover would use, or else the template for it. */
export function blankDisk(
  drill: Drill,
  sourceNamespace: string,
  spec: InstanceSpec,
  volume: Volume,
  like: ClaimTemplate = {},
): BlankDisk {
  const { name, hostDisk } = volume;
  const size = like.resources?.requests?.storage ?? (hostDisk as { capacity?: string } | undefined)?.capacity;
  // KubeVirt fills in a hostDisk's missing capacity as 0.
  const storage = size === undefined || size === '0' ? FALLBACK_SIZE : size;
  if (!takesClaim(spec, volume)) return { volume: { name, emptyDisk: { capacity: storage } } };

  // Members that share a claim share its blank.
  const claimName = blankName(drill, claimOf(volume) ?? name);
  const isLun = spec.domain.devices.disks?.some((disk) => disk.name === name && disk.lun);
  const { accessModes = ['ReadWriteOnce'], volumeMode = isLun ? 'Block' : 'Filesystem', storageClassName } = like;
  const { readOnly } = volume.persistentVolumeClaim ?? {};
  return {
    volume: { name, persistentVolumeClaim: { claimName, ...(readOnly && { readOnly }) } },
    claim: {
      metadata: { namespace: sandboxName(drill, sourceNamespace), name: claimName, labels: drillLabels(drill) },
      spec: {
        accessModes,
        volumeMode,
        // A claim with no class was bound by hand, and no volume waits for this one.
        storageClassName: storageClassName || undefined,
        resources: { requests: { storage: String(storage) } },
      },
    },
  };
}
