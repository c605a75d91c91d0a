import {
  AGENT_LEASE_SELECTOR,
  currentReplica,
  drbdResources,
  findCluster,
  LABELS,
  pointEntries,
  SYSTEM_NAMESPACE,
  type ClusterId,
  type DrbdResource,
  type Problem,
  type ProtectionZone,
  type ReplicaReport,
  type ZoneCluster,
} from '@site-recovery/api';
import {
  Cache,
  keyOf,
  KubeClient,
  leases,
  persistentVolumeClaims,
  resourceQuotas,
  secrets,
  serviceAccounts,
  type CacheOptions,
  type Lease,
  type PersistentVolumeClaim,
  type Program,
  type Resource,
  type ResourceQuota,
  type Secret,
  type ServiceAccount,
} from '@site-recovery/kube';
import {
  isArgoManager,
  plainDisksOf,
  virtualMachineInstances,
  virtualMachines,
  type VirtualMachine,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import { AgentHeartbeats } from './heartbeats.ts';
import { SITE_FIELD_MANAGER } from './field-ownership.ts';
import { RefusedWrites } from './refused-writes.ts';

export const claimKeysOf = (vm: VirtualMachine): string[] =>
  plainDisksOf(vm).map(({ claim }) => keyOf({ namespace: vm.metadata.namespace, name: claim }));

/** One workload cluster. Its caches hold only what is protected, keyed by `namespace/name`, which is a `vmKey`. */
export class Site {
  readonly id: ClusterId;
  readonly client: KubeClient;
  /** Indexed by `node`. */
  readonly resources: Cache<DrbdResource>;
  /** Indexed by `namespace`, by `activeIn` unless it is a standby, and by `claim`: the keys of the claims that the user gave it. */
  readonly vms: Cache<VirtualMachine>;
  readonly vmis: Cache<VirtualMachineInstance>;
  /** Indexed by `vmId`. */
  readonly claims: Cache<PersistentVolumeClaim>;
  /** The metadata of the claims that are left to the user. */
  readonly keptClaims: Cache<PersistentVolumeClaim>;
  /** The metadata of the Secrets that hold recovery points. Indexed by `point`, its name. */
  readonly pointEntries: Cache<Secret>;
  /** The metadata of the accounts that hooks may run as. */
  readonly hookAccounts: Cache<ServiceAccount>;
  /** Indexed by `namespace`. */
  readonly quotas: Cache<ResourceQuota>;
  readonly heartbeats: AgentHeartbeats;
  /** Of arbitration's record, to the site's DRBDResources. */
  readonly refusedMirrors = new RefusedWrites();
  /** Of the dry runs of a VM's start here. */
  readonly refusedTrials = new RefusedWrites();
  private readonly leases: Cache<Lease>;
  private readonly program: Program;
  private readonly zone: () => ProtectionZone | undefined;

  constructor(id: ClusterId, program: Program, zone: () => ProtectionZone | undefined) {
    this.id = id;
    this.program = program;
    this.zone = zone;
    this.client = new KubeClient(undefined, { fieldManager: SITE_FIELD_MANAGER });
    const labelSelector = LABELS.protected;
    this.resources = this.cache(drbdResources, { indexes: { node: ({ status }) => status?.placement?.node } });
    this.vms = this.cache(virtualMachines, {
      labelSelector,
      keepsManager: isArgoManager,
      indexes: {
        namespace: ({ metadata }) => metadata.namespace,
        activeIn: ({ metadata }) => (metadata.labels?.[LABELS.role] === 'active' ? metadata.namespace : undefined),
        claim: claimKeysOf,
      },
    });
    this.vmis = this.cache(virtualMachineInstances, { labelSelector });
    this.claims = this.cache(persistentVolumeClaims, {
      labelSelector,
      indexes: { vmId: ({ metadata }) => metadata.labels?.[LABELS.protected] },
    });
    this.keptClaims = this.cache(persistentVolumeClaims, { labelSelector: LABELS.keptReplica, metadataOnly: true });
    this.pointEntries = this.cache(secrets, {
      namespace: SYSTEM_NAMESPACE,
      labelSelector: LABELS.recoveryPoint,
      metadataOnly: true,
      indexes: { point: ({ metadata }) => pointEntries.read(metadata)?.point },
    });
    this.hookAccounts = this.cache(serviceAccounts, {
      labelSelector: { [LABELS.hooks]: 'allowed' },
      metadataOnly: true,
    });
    this.quotas = this.cache(resourceQuotas, { indexes: { namespace: ({ metadata }) => metadata.namespace } });
    this.leases = this.cache(leases, {
      namespace: SYSTEM_NAMESPACE,
      labelSelector: AGENT_LEASE_SELECTOR,
      relists: true,
    });
    this.heartbeats = new AgentHeartbeats(this.leases);
    program.run(this.heartbeats);
  }

  /** The zone's entry for this site. */
  get settings(): ZoneCluster | undefined {
    const zone = this.zone();
    return zone && findCluster(zone, this.id);
  }

  /** What the user calls it. */
  get name(): string {
    return this.settings?.name ?? this.id;
  }

  get abandoned(): boolean {
    return this.settings?.abandoned === true;
  }

  /** Whether the caches are live. While they are not, they show what was last seen, or nothing. */
  get reachable(): boolean {
    return this.coreCaches.every((cache) => cache.healthy);
  }

  onReachabilityChange(listener: () => void): void {
    let last = this.reachable;
    for (const cache of this.coreCaches) {
      cache.onHealthChange(() => {
        if (this.reachable === last) return;
        last = this.reachable;
        listener();
      });
    }
  }

  /** What DRBD says of a copy, or undefined when the site or the node's agent is silent. */
  liveReplica(resource: DrbdResource | undefined): ReplicaReport | undefined {
    const isHeard = this.reachable && this.heartbeats.isLive(resource?.status?.placement?.node);
    return isHeard ? currentReplica(resource) : undefined;
  }

  refusedMirror(vm: string): Problem | undefined {
    const answer = this.refusedMirrors.get(vm);
    return answer === undefined
      ? undefined
      : { reason: 'WriteRefused', message: `${this.name} refuses the write of its DRBDResource: ${answer}` };
  }

  /** A running cache of this site. The manager's readiness never waits for it. */
  cache<T>(resource: Resource<T>, options: NoInfer<CacheOptions<T>> = {}): Cache<T> {
    const cache = new Cache(this.client, resource, { log: this.program.log.child({ site: this.id }), ...options });
    this.program.run(cache);
    return cache;
  }

  /** The Leases count, since agents that cannot be heard must not be taken for silent. */
  private get coreCaches(): Pick<Cache<unknown>, 'healthy' | 'onHealthChange'>[] {
    return [this.resources, this.vms, this.vmis, this.claims, this.leases];
  }
}
