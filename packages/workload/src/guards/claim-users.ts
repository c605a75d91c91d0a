// Who may use the claims of a protected VM. A new pod, VM or VMI with no label of ours is judged by a policy instead.
import { frontendClaimName, metadataClaimName, type DrbdResource } from '@site-recovery/api';
import { claimOf, type Volume } from '@site-recovery/kubevirt';
import { forbidden, type FieldError } from '@site-recovery/rules';
import { requestOf } from './decisions.ts';

/** A volume, and where in its object it is. */
export interface Use {
  field: string;
  volume: Volume;
}

const claimBehind = (volume: Volume): string | undefined =>
  claimOf(volume) ?? volume.ephemeral?.persistentVolumeClaim?.claimName ?? volume.memoryDump?.claimName;

/** The volumes that name a claim which they did not name before. */
export function newUses(field: string, volumes: Volume[] = [], before: Volume[] = []): Use[] {
  const known = new Map(before.map((volume) => [volume.name, claimBehind(volume)]));
  return volumes
    .map((volume, index) => ({ field: `${field}[${index}]`, volume }))
    .filter(({ volume }) => claimBehind(volume) !== undefined && claimBehind(volume) !== known.get(volume.name));
}

/** A VM has each of its own disks through the frontend, and until DRBD takes the disk, directly. */
function isBarred({ metadata, spec }: DrbdResource, volume: Volume, vmName: string | undefined): boolean {
  const claim = claimBehind(volume);
  return spec.volumes.some(({ disk, backingClaim, attach }) => {
    const isItsOwn = vmName === metadata.name && volume.name === disk;
    if (claim === backingClaim) return !isItsOwn || attach;
    if (claim === frontendClaimName(metadata.name, disk)) return !isItsOwn;
    return claim === metadataClaimName(metadata.name, disk);
  });
}

/** `resources` are those of the namespace. `vmName` is the VM that would use the volumes, if it is a VM. */
export function claimUseErrors(uses: Use[], resources: readonly DrbdResource[], vmName?: string): FieldError[] {
  return uses.flatMap(({ field, volume }) => {
    const owner = resources.find((resource) => isBarred(resource, volume, vmName));
    if (!owner) return [];
    const detail = `claim "${claimBehind(volume)}" belongs to the protected VM "${owner.metadata.name}", and a second user would corrupt its disk; use a copy restored from a VolumeSnapshot, or first delete ${requestOf(owner)}`;
    return [forbidden(field, detail)];
  });
}
