// A zone at a glance. This is what -o prints.
import {
  AWAY_FROM_VM,
  clusterName,
  findCondition,
  vmKey,
  type ProtectionGroup,
  type ProtectionRequest,
  type ProtectionZone,
} from '@site-recovery/api';

type RequestStatus = NonNullable<ProtectionRequest['status']>;

export interface Verdict {
  canFailOver: boolean;
  reason?: string;
  message?: string;
}

export interface VmOverview extends Verdict, Pick<RequestStatus, 'activeCluster' | 'sync' | 'sites'> {
  vm: string;
  request: string;
  group?: string;
  phase: string;
  /** An earlier release protected it, and it moves between nodes only after its next restart. */
  awaitsRestart?: true;
  /** Why protection keeps it from migrating. */
  cannotMigrate?: string;
  /** Set while it runs on another node than its copy's. */
  copyAwayFromVm?: string;
}

export interface GroupOverview extends Verdict, Omit<NonNullable<ProtectionGroup['status']>, 'conditions'> {
  name: string;
  members: number;
}

export interface Overview {
  zone: { name: string; phase: string; clusters: { name: string; reachable?: boolean }[]; problems: string[] };
  groups: GroupOverview[];
  virtualMachines: VmOverview[];
  /** Replicas that were not deleted, since they may hold writes that exist nowhere else. */
  keptClaims?: { cluster: string; claim: string }[];
}

function verdictOf(object: ProtectionGroup | ProtectionRequest): Verdict {
  const { status, reason, message } = findCondition(object, 'Ready') ?? {};
  return { canFailOver: status === 'True', reason, message };
}

export function vmOverview(request: ProtectionRequest, group?: string): VmOverview {
  const { metadata, spec, status: { phase = 'Pending', activeCluster, sync, sites } = {} } = request;
  const verdict = verdictOf(request);
  const migratable = findCondition(request, 'LiveMigratable');
  return {
    vm: vmKey(spec.virtualMachine),
    request: metadata.name,
    group,
    phase: metadata.deletionTimestamp ? 'Unprotecting' : phase,
    activeCluster,
    sync,
    sites,
    awaitsRestart: migratable?.reason === 'RestartPending' || undefined,
    cannotMigrate: migratable?.status === 'False' ? migratable.message : undefined,
    copyAwayFromVm: findCondition(request, AWAY_FROM_VM)?.message,
    ...verdict,
    canFailOver: verdict.canFailOver && !metadata.deletionTimestamp,
  };
}

/** The manager writes a request's record first, and the rest of its status only once a failover has ended. */
function withLatestSite(overview: VmOverview, { status }: ProtectionRequest, zone: ProtectionZone): VmOverview {
  const activeCluster = status?.record && clusterName(zone, status.record.active);
  if (!activeCluster || !overview.activeCluster || activeCluster === overview.activeCluster) return overview;
  const message = `It has just moved to ${activeCluster}.`;
  return { ...overview, activeCluster, canFailOver: false, reason: 'JustMoved', message };
}

function groupOverview(group: ProtectionGroup): GroupOverview {
  const { conditions, ...status } = group.status ?? {};
  return { name: group.metadata.name, members: group.spec.virtualMachines.length, ...status, ...verdictOf(group) };
}

export function overviewOf(zone: ProtectionZone, groups: ProtectionGroup[], requests: ProtectionRequest[]): Overview {
  const { phase = 'Pending', conditions = [], clusters = [] } = zone.status ?? {};
  const groupOf = new Map(
    groups.flatMap(({ metadata, spec }) => spec.virtualMachines.map((vm) => [vmKey(vm), metadata.name] as const)),
  );
  return {
    zone: {
      name: zone.metadata.name,
      phase,
      clusters: zone.spec.clusters.map(({ name }) => ({
        name,
        reachable: clusters.find((known) => known.name === name)?.reachable,
      })),
      problems: conditions.filter(({ status }) => status === 'False').map(({ message }) => message),
    },
    groups: groups.map(groupOverview).sort((a, b) => a.name.localeCompare(b.name)),
    virtualMachines: requests
      .map((request) =>
        withLatestSite(vmOverview(request, groupOf.get(vmKey(request.spec.virtualMachine))), request, zone),
      )
      .sort((a, b) => a.vm.localeCompare(b.vm)),
    keptClaims: zone.status?.keptClaims?.map((kept) => ({
      cluster: clusterName(zone, kept.clusterID),
      claim: vmKey(kept),
    })),
  };
}
