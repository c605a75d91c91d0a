// The claims that hold a VM's data on the other site.
import { LABELS, vmId, type DrbdVolume, type ObjectMeta } from '@site-recovery/api';
import type { PersistentVolumeClaim } from '@site-recovery/kube';
import { POPULATED_FOR_ANNOTATION, translationFrom, type VirtualMachine } from '@site-recovery/kubevirt';
import { excludedClaimsOf, findClaim, type Facts, type Side } from './facts.ts';
import { capacityOf, grownClaimBytes, requestedOf, volumesOn } from './volumes.ts';

export const isCopy = ({ metadata }: { metadata: Pick<ObjectMeta, 'labels'> }): boolean =>
  metadata.labels?.[LABELS.copy] !== undefined;

/** Placement's own claims go with the DRBDResource that owns them. */
export const dataClaimsOn = (side: Side): PersistentVolumeClaim[] =>
  side.claims.filter(
    ({ metadata }) =>
      !metadata.deletionTimestamp && !metadata.ownerReferences?.some(({ kind }) => kind === 'DRBDResource'),
  );

export function blankClaim(
  vm: { namespace: string; name: string },
  name: string,
  bytes: number,
  { accessModes = ['ReadWriteOnce'], volumeMode, storageClassName }: NonNullable<PersistentVolumeClaim['spec']>,
): PersistentVolumeClaim {
  return {
    metadata: {
      name,
      namespace: vm.namespace,
      labels: { [LABELS.protected]: vmId(vm), [LABELS.copy]: 'true' },
      annotations: { [POPULATED_FOR_ANNOTATION]: name },
    },
    spec: { accessModes, volumeMode, storageClassName, resources: { requests: { storage: String(bytes) } } },
  };
}

export const replicaBytesFor = (volume: DrbdVolume, active: Side): number =>
  Math.max(grownClaimBytes(volume, active) ?? volume.claimBytes, volume.sizeBytes ?? 0);

/** Each has its source's name, so that the VM's own manifest fits on both sites. */
export function replicaClaims(facts: Facts, vm: VirtualMachine): PersistentVolumeClaim[] {
  const { active, zone } = facts;
  const translation = translationFrom(active.site, zone.spec.mappings);
  const twinOf = (name: string, bytes?: number): PersistentVolumeClaim[] => {
    const source = findClaim(active, name);
    if (!source?.spec) return [];
    const { storageClassName } = source.spec;
    const spec = { ...source.spec, storageClassName: storageClassName && translation.storageClass(storageClassName) };
    return [blankClaim(vm.metadata, name, bytes ?? Math.max(capacityOf(source), requestedOf(source)), spec)];
  };
  return [
    ...volumesOn(active)
      .filter(({ sizeBytes }) => sizeBytes !== undefined)
      .flatMap((volume) => twinOf(volume.backingClaim, replicaBytesFor(volume, active))),
    ...excludedClaimsOf(facts, vm).flatMap((name) => twinOf(name)),
  ];
}
