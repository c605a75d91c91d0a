import {
  compareRecords,
  currentReplica,
  findCluster,
  peerOf,
  vmId,
  vmKey,
  type ClusterId,
  type DrbdResource,
  type ProtectionRequest,
  type ProtectionZone,
  type ReplicaReport,
} from '@site-recovery/api';
import type { PersistentVolumeClaim, Stored } from '@site-recovery/kube';
import {
  holdOf,
  originalOf,
  virtualMachineInstances,
  type VirtualMachine,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import type { Standing } from '../arbitration/arbiter.ts';
import type { ManagerContext } from '../context.ts';
import type { Site } from '../sites/site.ts';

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
  vmi?: VirtualMachineInstance;
}

export interface Facts {
  request: Stored<ProtectionRequest>;
  zone: ProtectionZone;
  standing: Standing;
  /** Where the VM belongs now. */
  active: Side;
  replica: Side;
}

export const claimNamed = (side: Side, name: string): PersistentVolumeClaim | undefined =>
  side.claims.find(({ metadata }) => metadata.name === name);

export const reportedVolume = (side: Side, number: number): ReplicaReport['volumes'][number] | undefined =>
  side.report?.volumes.find((volume) => volume.number === number);

export const vmNameOf = ({ spec }: ProtectionRequest): { namespace: string; name: string } => ({
  namespace: spec.virtualMachine.namespace ?? '',
  name: spec.virtualMachine.name,
});

function sideOf(site: Site, request: ProtectionRequest): Side {
  const key = vmKey(request.spec.virtualMachine);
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

export async function observe(
  { sites }: ManagerContext,
  known: Pick<Facts, 'request' | 'zone' | 'standing'>,
): Promise<Facts> {
  const { request, zone } = known;
  const sides = { cluster1: sideOf(sites.cluster1, request), cluster2: sideOf(sites.cluster2, request) };
  const site = activeSiteOf(request, zone, Object.values(sides));
  const active = sides[site];
  const { vm } = active;
  // A VMI from before the first restart has no label, and the cache is too slow a witness that one has gone.
  if (
    active.reachable &&
    vm &&
    (!originalOf(vm) || holdOf(vm)?.purpose === 'Restart' || request.metadata.deletionTimestamp)
  ) {
    active.vmi = await sites[site].client.get(virtualMachineInstances, vm.metadata);
  }
  return { ...known, active, replica: sides[peerOf(site)] };
}
