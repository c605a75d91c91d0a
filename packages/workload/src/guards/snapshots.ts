// KubeVirt would skip a frontend, and call the snapshot a success. So it is given the claims that hold the data.
import { ANNOTATIONS, currentReplica, frontendClaimName, LABELS, vmId, type DrbdResource } from '@site-recovery/api';
import { hasBadDisk } from '@site-recovery/arbitration';
import {
  persistentVolumeClaims,
  storageClasses,
  type KubeClient,
  type PersistentVolumeClaim,
} from '@site-recovery/kube';
import {
  frontendDisksOf,
  isParked,
  plainContent,
  stateVolumeName,
  volumeSnapshotClasses,
  type VirtualMachineSnapshotContent,
  type VolumeSnapshot,
} from '@site-recovery/kubevirt';
import { requestOf } from './decisions.ts';

type Client = Pick<KubeClient, 'get' | 'list'>;

const claimsOf = (client: Client, { metadata }: DrbdResource): Promise<PersistentVolumeClaim[]> =>
  client.list(persistentVolumeClaims, {
    namespace: metadata.namespace,
    labelSelector: { [LABELS.protected]: vmId(metadata) },
  });

function staleness(resource: DrbdResource): string | undefined {
  const { spec, status } = resource;
  if (spec.record && spec.record.active !== spec.site)
    return `this is its standby, whose disks may be behind; take the snapshot where it is active (see ${requestOf(resource)})`;
  const isBad = hasBadDisk({ spec, report: currentReplica(resource), lastReport: status?.replica });
  return isBad
    ? `its disks on this cluster do not have all of its writes just now (see ${requestOf(resource)})`
    : undefined;
}

async function unsnapshottable(client: Client, claims: PersistentVolumeClaim[]): Promise<string | undefined> {
  const drivers = (await client.list(volumeSnapshotClasses)).map(({ driver }) => driver);
  for (const { metadata, spec } of claims) {
    const name = spec?.storageClassName;
    const storageClass = name ? await client.get(storageClasses, { name }) : undefined;
    if (!drivers.includes(storageClass?.provisioner ?? ''))
      return `no VolumeSnapshotClass serves the storage class "${name ?? ''}" of its claim "${metadata.name}"`;
  }
  return undefined;
}

const backingClaims = ({ spec }: DrbdResource, claims: PersistentVolumeClaim[]): [string, PersistentVolumeClaim][] =>
  spec.volumes.flatMap(({ disk, backingClaim, persistentState }) => {
    const claim = persistentState ? undefined : claims.find(({ metadata }) => metadata.name === backingClaim);
    return claim ? [[disk, claim]] : [];
  });

/** Why no snapshot of the VM would hold all of its disks. */
export async function obstacleToSnapshot(client: Client, resource: DrbdResource): Promise<string | undefined> {
  const claims = await claimsOf(client, resource);
  const sources = [...backingClaims(resource, claims).map(([, claim]) => claim), ...claims.filter(isParked)];
  return staleness(resource) ?? unsnapshottable(client, sources);
}

/** The content as it should be, or why that cannot be had yet. */
export async function completeContent(
  client: Client,
  content: VirtualMachineSnapshotContent,
  resource: DrbdResource | undefined,
): Promise<VirtualMachineSnapshotContent | string> {
  const vm = content.spec.source.virtualMachine;
  if (!vm) return content;
  const obstacle = resource && (await obstacleToSnapshot(client, resource));
  if (obstacle) return obstacle;
  const claims = resource ? await claimsOf(client, resource) : [];
  const backings = new Map(resource ? backingClaims(resource, claims) : []);
  const sources = new Map<string, PersistentVolumeClaim>();
  for (const disk of frontendDisksOf(vm)) {
    const claim = backings.get(disk);
    if (!claim) return `its disk "${disk}" is just being put on DRBD, or taken off it`;
    sources.set(disk, claim);
  }
  if (resource?.spec.volumes.some(({ persistentState, attach }) => persistentState && attach)) {
    const { virtualMachineSnapshotName } = content.spec;
    const copy = claims.find(
      ({ metadata }) => metadata.annotations?.[ANNOTATIONS.stateCopiedFor] === virtualMachineSnapshotName,
    );
    if (!copy) return `its TPM and EFI state has yet to be copied for the snapshot (see ${requestOf(resource)})`;
    sources.set(stateVolumeName(vm.metadata.name), copy);
  }
  return plainContent(content, vm, sources);
}

/** For a backup tool that snapshots the claims which the VM names. */
export function ofBackingClaim(
  snapshot: VolumeSnapshot,
  resources: readonly DrbdResource[],
): VolumeSnapshot | undefined {
  for (const resource of resources.filter((each) => !staleness(each))) {
    const volume = resource.spec.volumes.find(
      ({ disk, persistentState }) =>
        !persistentState &&
        frontendClaimName(resource.metadata.name, disk) === snapshot.spec?.source?.persistentVolumeClaimName,
    );
    if (volume)
      return { ...snapshot, spec: { ...snapshot.spec, source: { persistentVolumeClaimName: volume.backingClaim } } };
  }
  return undefined;
}
