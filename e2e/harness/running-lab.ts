import {
  failoverRequests,
  protectionGroups,
  protectionRequests,
  type FailoverRequest,
  type ProtectionGroup,
  type ProtectionRequest,
} from '@site-recovery/api';
import { keyOf, type Stored } from '@site-recovery/kube';
import { isReady, virtualMachineInstances, type VirtualMachineInstance } from '@site-recovery/kubevirt';
import type { LabControls } from '../lab/controls.ts';
import { endLab, launchLab, withControls, type LaunchedLab } from '../lab/daemon/launch.ts';
import { Layout } from '../lab/layout.ts';
import type { VmAudit } from '../lab/machines/machines.ts';
import type { ClusterName, LabOptions, SiteName } from '../lab/options.ts';
import { vmWithDisks, type VmName, type VmOptions } from '../lab/sample-vm.ts';
import { waitFor } from '../lab/wait-for.ts';
import { Cluster } from './cluster.ts';
import { failoverRequestFor, protectionGroupFor, protectionRequestFor, requestOf } from './requests.ts';

/** The lab's controls, its clusters, and the steps that many scenarios share. */
export type RunningLab = LabSteps & LabControls;

type SitedVmOptions = VmOptions & { site?: SiteName };

class LabSteps {
  private readonly clusters = new Map<ClusterName, Cluster>();

  constructor(readonly layout: Layout) {}

  get manager(): Cluster {
    return this.cluster('manager');
  }

  get cluster1(): Cluster {
    return this.cluster('cluster1');
  }

  get cluster2(): Cluster {
    return this.cluster('cluster2');
  }

  cluster(name: ClusterName): Cluster {
    const cluster = this.clusters.get(name) ?? new Cluster(name, this.layout);
    this.clusters.set(name, cluster);
    return cluster;
  }

  /** Creates a VM with its namespace and claims, and waits until it runs if its run strategy starts it. */
  async createVm(vm: VmName, options: SitedVmOptions = {}): Promise<VmName> {
    const { site = 'cluster1', runStrategy = 'Always' } = options;
    await this.cluster(site).createAll(vmWithDisks(vm, options));
    if (!['Halted', 'Manual'].includes(runStrategy) && options.bootMs !== 'never') await this.untilRunning(vm, site);
    return vm;
  }

  untilRunning(vm: VmName, site: SiteName): Promise<Stored<VirtualMachineInstance>> {
    return this.cluster(site).until(virtualMachineInstances, vm, (vmi) => isReady(vmi));
  }

  /** Waits until the VM has a write acknowledged on the site, later than this call. */
  async untilWriting(this: RunningLab, vm: VmName, site: SiteName): Promise<VmAudit> {
    const probe = (): Promise<VmAudit> => this.auditVm(keyOf(vm));
    const writes = (audit: VmAudit): number => audit.acknowledgedBySite[site] ?? 0;
    const before = writes(await probe());
    return waitFor(`${keyOf(vm)} to write on ${site}`, probe, { until: (audit) => writes(audit) > before });
  }

  /** Creates the ProtectionRequest `requestOf(vm)`, and waits until it is Protected. */
  async protect(vm: VmName, spec?: Partial<ProtectionRequest['spec']>): Promise<Stored<ProtectionRequest>> {
    await this.manager.create(protectionRequests, protectionRequestFor(vm, spec));
    return this.untilProtected(vm);
  }

  untilProtected(vm: VmName): Promise<Stored<ProtectionRequest>> {
    return this.manager.untilPhase(protectionRequests, requestOf(vm), 'Protected');
  }

  /** Deletes the VM's ProtectionRequest, and waits until it is gone. */
  async unprotect(vm: VmName): Promise<void> {
    await this.manager.delete(protectionRequests, requestOf(vm));
    await this.manager.untilGone(protectionRequests, requestOf(vm));
  }

  createGroup(...args: Parameters<typeof protectionGroupFor>): Promise<Stored<ProtectionGroup>> {
    return this.manager.create(protectionGroups, protectionGroupFor(...args));
  }

  /** Creates and protects a VM `<name>/vm`, and puts it in a group called `name`. */
  async protectedVm(
    name: string,
    options?: SitedVmOptions,
    spec?: Partial<ProtectionRequest['spec']>,
  ): Promise<VmName> {
    const vm = await this.createVm({ namespace: name, name: 'vm' }, options);
    await this.protect(vm, spec);
    await this.createGroup(name, [vm]);
    return vm;
  }

  /** Creates a FailoverRequest, and resolves to it once it is Completed or Failed. */
  async tryFailover(...args: Parameters<typeof failoverRequestFor>): Promise<Stored<FailoverRequest>> {
    const { metadata } = await this.manager.create(failoverRequests, failoverRequestFor(...args));
    return this.manager.until(
      failoverRequests,
      metadata,
      ({ status }) => status?.phase === 'Completed' || status?.phase === 'Failed',
    );
  }

  /** As `tryFailover`, but rejects unless it is Completed. */
  async failover(...args: Parameters<typeof failoverRequestFor>): Promise<Stored<FailoverRequest>> {
    const request = await this.tryFailover(...args);
    if (request.status?.phase === 'Completed') return request;
    throw new Error(`FailoverRequest ${request.metadata.name} failed: ${JSON.stringify(request.status)}`);
  }

  /** Resolves when every process of the lab is gone. */
  async down(): Promise<void> {
    this.disconnect();
    await endLab(this.layout);
  }

  disconnect(): void {
    for (const cluster of this.clusters.values()) cluster.close();
    this.clusters.clear();
  }
}

/** Reaches the lab in `layout`, which need not be up yet. */
export function labIn(layout: Layout): RunningLab {
  return withControls(layout, new LabSteps(layout));
}

/** Starts a lab outside a test. It ends with `down`, or with this process unless it is kept. */
export async function startLab(
  name: string | undefined,
  options: LabOptions = {},
  onProgress?: (step: string) => void,
): Promise<RunningLab & LaunchedLab> {
  const layout = new Layout(name);
  return Object.assign(labIn(layout), await launchLab(layout, options, onProgress));
}
