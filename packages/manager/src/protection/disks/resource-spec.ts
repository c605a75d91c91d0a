// The DRBDResource that each site should have.
import { parseQuantity, type DrbdVolume } from '@site-recovery/api';
import { mergePatchBetween, type MergePatch } from '@site-recovery/kube';
import { isLive, launcherNodeSelector, type VirtualMachine } from '@site-recovery/kubevirt';
import { claimNamed, reportedVolume, type Facts, type Side } from '../facts.ts';
import type { Action, ResourceSpec } from '../plan.ts';
import { placedOnReplica } from '../override.ts';
import { mobilityOf, sharesMetadata } from './mobility.ts';
import { metadataClassOf, volumesOn } from './volumes.ts';

export function specFor(facts: Facts, side: Side, vm: VirtualMachine, volumes: DrbdVolume[]): ResourceSpec {
  const { request, zone, active } = facts;
  const { affinity, tolerations } = vm.spec.template.spec;
  const placed = side === active ? { vm, instancetype: facts.instancetype } : placedOnReplica(facts, vm);
  const isUnwrapped = side === active && !volumes.some(({ attach }) => attach);
  // A stopped VM has no node, and then the copy stays where it is.
  const lastNode = isLive(active.vmi) ? active.vmi.status?.nodeName : undefined;
  const mobility = side === active ? mobilityOf(facts, vm, volumes) : active.resource?.spec.mobility;
  return {
    request: { namespace: request.metadata.namespace, name: request.metadata.name },
    site: side.site,
    onPeerLoss: request.spec.replicationConfig?.onPeerLoss ?? 'Arbitrate',
    maxSyncRate: Math.ceil(parseQuantity(zone.spec.replication?.maxSyncRate) ?? 0) || undefined,
    disks: request.spec.disks,
    recoveryId: (side.resource ?? active.resource)?.spec.recoveryId,
    mobility,
    scheduling: {
      initialNode: isUnwrapped ? lastNode : undefined,
      nodeSelector: launcherNodeSelector(placed.vm, placed.instancetype),
      nodeAffinity: affinity?.nodeAffinity,
      tolerations,
    },
    volumes: volumes.map((volume) => ({
      ...volume,
      storageClassName: metadataClassOf(facts, side, volume),
      sharedMetadata: (!!mobility && sharesMetadata(facts, side, volumes, volume)) || undefined,
    })),
  };
}

/**
 * The replica has each volume whose size is known. It attaches one, and so starts its sync, only when allowed.
 * It lets go of a blank claim that is being deleted, so that another can take its name.
 */
export function replicaVolumes({ active, replica }: Facts, maySync: boolean): DrbdVolume[] {
  // Two connected copies that attach a disk at once can wait for each other for ever.
  const isDown = !replica.report?.connection && !volumesOn(replica).some(({ attach }) => attach);
  const isItsTurn = ({ number }: DrbdVolume): boolean => isDown || reportedVolume(active, number)?.disk === 'UpToDate';
  return volumesOn(active).flatMap((volume) => {
    const isAttached = volumesOn(replica).some(({ number, attach }) => number === volume.number && attach);
    const isGoing = !isAttached && claimNamed(replica, volume.backingClaim)?.metadata.deletionTimestamp;
    if (volume.sizeBytes === undefined || isGoing) return [];
    return [{ ...volume, attach: volume.attach && (isAttached || (maySync && isItsTurn(volume))), seed: undefined }];
  });
}

/** A Primary that sees its peer drop a disk first asks for a grant, and the replica would count as stale for nothing. */
export const activeIsDroppingDisk = ({ active }: Facts): boolean =>
  active.isHeard &&
  !!active.report?.volumes.some(
    ({ number, disk }) => disk && !volumesOn(active).some((kept) => kept.number === number),
  );

/** Arbitration writes the other fields of the spec. */
function specChanges(existing: ResourceSpec, wanted: ResourceSpec): MergePatch | undefined {
  const own = Object.entries(existing).filter(([field]) => field in wanted);
  return mergePatchBetween(Object.fromEntries(own), wanted);
}

export function writeIfChanged({ site, resource }: Side, spec: ResourceSpec): Action | undefined {
  if (resource && !specChanges(resource.spec, spec)) return undefined;
  return { do: 'writeResource', site, spec, existing: resource };
}
