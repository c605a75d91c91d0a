import {
  compareRecords,
  currentReplica,
  findCluster,
  frontendClaimName,
  peerOf,
  vmId,
  vmKey,
  type ClusterId,
  type DrbdResource,
  type ProtectionRequest,
  type ProtectionZone,
  type ReplicaReport,
} from '@site-recovery/api';
import type { Assessment } from '@site-recovery/arbitration';
import { persistentVolumeClaims, type PersistentVolumeClaim, type Stored } from '@site-recovery/kube';
import {
  holdOf,
  originalOf,
  PERSISTENT_STATE_DISK,
  plainDisksOf,
  portabilityOf,
  virtualMachineInstances,
  type Portability,
  type VirtualMachine,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import type { Catalog, Catalogs, PinnedSpecs } from './catalog.ts';

/** What one site shows of a VM. Where the site is unreachable, that is what was last seen, or nothing. */
export interface Side {
  site: ClusterId;
  /** What the user calls the cluster. */
  name: string;
  reachable: boolean;
  abandoned: boolean;
  resource?: DrbdResource;
  report?: ReplicaReport;
  /** Whether the agent that made the report is still heard from. */
  isHeard: boolean;
  /** These have the `protected` label. A VM or claim without it is not seen here. */
  vm?: VirtualMachine;
  claims: PersistentVolumeClaim[];
  /** Excluded disks' claims that another VM has labelled, or that the user has put on the replica's site. */
  borrowed?: PersistentVolumeClaim[];
  vmi?: VirtualMachineInstance;
  /** KubeVirt's own claim for the VM's TPM and EFI state, while KubeVirt would use it. */
  plainState?: PersistentVolumeClaim;
  /** Why a VM there cannot run on another node than its copy's. */
  obstacleToSharing?: string;
  /** Whether a class is known to attach a Block volume to two nodes at once. */
  sharesBlocks?: (storageClass: string | undefined) => boolean;
}

export interface Facts extends PinnedSpecs {
  request: Stored<ProtectionRequest>;
  zone: ProtectionZone;
  assessment: Assessment;
  /** Where the VM belongs now. */
  active: Side;
  replica: Side;
}

export const claimNamed = (side: Side, name: string): PersistentVolumeClaim | undefined =>
  side.claims.find(({ metadata }) => metadata.name === name);

/** A claim of the VM's own, or one that an excluded disk borrows. */
export const findClaim = (side: Side, name: string): PersistentVolumeClaim | undefined =>
  claimNamed(side, name) ?? side.borrowed?.find(({ metadata }) => metadata.name === name);

export const isExcluded = ({ spec }: ProtectionRequest, disk: string): boolean =>
  spec.disks?.some(({ name, policy }) => name === disk && policy === 'Exclude') ?? false;

export const excludedClaimsOf = ({ request }: Pick<Facts, 'request'>, vm: VirtualMachine): string[] =>
  plainDisksOf(vm).flatMap(({ name, claim }) => (isExcluded(request, name) ? [claim] : []));

export const reportedVolume = (side: Side, number: number): ReplicaReport['volumes'][number] | undefined =>
  side.report?.volumes.find((volume) => volume.number === number);

export const vmNameOf = ({ spec }: ProtectionRequest): { namespace: string; name: string } => ({
  namespace: spec.virtualMachine.namespace ?? '',
  name: spec.virtualMachine.name,
});

export const portabilityIn = ({ active, replica }: Facts): Portability => portabilityOf(active.vm, replica.vm);

function sideOf(catalog: Catalog, request: ProtectionRequest): Side {
  const { site, stateClaims } = catalog;
  const key = vmKey(request.spec.virtualMachine);
  const stateFrontend = frontendClaimName(request.spec.virtualMachine.name, PERSISTENT_STATE_DISK);
  const resource = site.resources.get(key);
  return {
    site: site.id,
    name: site.name,
    reachable: site.reachable && !site.abandoned,
    abandoned: site.abandoned,
    resource,
    report: currentReplica(resource),
    isHeard: site.liveReplica(resource) !== undefined,
    vm: site.vms.get(key),
    claims: site.claims.byIndex('vmId', vmId(request.spec.virtualMachine)),
    vmi: site.vmis.get(key),
    obstacleToSharing: site.heartbeats.obstacleToSharing,
    sharesBlocks: (name) => catalog.sharesBlocks(name),
    plainState: stateClaims
      .byIndex('vm', key)
      .find(({ metadata }) => metadata.name !== stateFrontend && !metadata.deletionTimestamp),
  };
}

/** A site's own record is ahead of the request's after an emergency command, or on a rebuilt manager cluster. */
function activeSiteOf(request: ProtectionRequest, zone: ProtectionZone, sides: Side[]): ClusterId {
  const records = [request.status?.record, ...sides.map(({ resource }) => resource?.spec.record)];
  const newest = records
    .filter((record) => record !== undefined)
    .sort(compareRecords)
    .at(-1);
  const named = findCluster(zone, request.status?.activeCluster ?? request.spec.sourceCluster);
  return newest?.active ?? named?.clusterID ?? 'cluster1';
}

function borrow(side: Side, claim: PersistentVolumeClaim | undefined): void {
  if (claim && !claim.metadata.deletionTimestamp && !claimNamed(side, claim.metadata.name))
    side.borrowed = [...(side.borrowed ?? []), claim];
}

export async function observe(
  catalogs: Catalogs,
  known: Pick<Facts, 'request' | 'zone' | 'assessment'>,
): Promise<Facts> {
  const { request, zone } = known;
  const sides = { cluster1: sideOf(catalogs.cluster1, request), cluster2: sideOf(catalogs.cluster2, request) };
  const site = activeSiteOf(request, zone, Object.values(sides));
  const active = sides[site];
  const { vm } = active;
  // A VMI from before the first restart has no label, and the cache is too slow a witness that one has gone.
  if (
    active.reachable &&
    vm &&
    (!originalOf(vm) || holdOf(vm)?.purpose === 'Restart' || request.metadata.deletionTimestamp)
  ) {
    active.vmi = await catalogs[site].site.client.get(virtualMachineInstances, vm.metadata);
  }
  const replica = sides[peerOf(site)];
  for (const name of vm ? excludedClaimsOf(known, vm) : []) {
    const target = { namespace: vm?.metadata.namespace, name };
    const there = catalogs[replica.site].site;
    const twin =
      there.claims.get(target) ??
      (replica.reachable ? await there.client.get(persistentVolumeClaims, target) : undefined);
    borrow(active, catalogs[site].site.claims.get(target));
    borrow(replica, twin);
  }
  const pinned = vm && active.reachable ? await catalogs[site].pinnedSpecsOf(vm) : {};
  return { ...known, ...pinned, active, replica };
}
