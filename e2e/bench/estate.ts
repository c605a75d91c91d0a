import { failoverRequests, protectionGroups, protectionRequests, type ProtectionRequest } from '@site-recovery/api';
import type { Cache } from '@site-recovery/kube';
import {
  isRunning,
  virtualMachineInstances,
  virtualMachines,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import {
  failoverRequestFor,
  follow,
  inFlight,
  namespaceManifest,
  protectionGroupFor,
  protectionRequestFor,
  unrest,
  vmManifest,
  vmWithDisks,
  waitFor,
  type RunningLab,
  type VmName,
} from '../harness/standalone.ts';
import { secondsFor } from './meters.ts';

type Site = 'cluster1' | 'cluster2';

const IN_FLIGHT = 32;
const FLOOR_VMS = 100;
const PATCHES_PER_VM = 10;
const PATIENCE = { timeoutMs: 15 * 60_000, intervalMs: 20 };

const numbered = (namespace: string, from: number, to: number): VmName[] =>
  Array.from({ length: to - from }, (_, index) => ({ namespace, name: `vm-${from + index}` }));

/** The benchmark's VMs. They have one disk each, and form one group. */
export class Estate {
  size = 0;

  private constructor(
    private readonly lab: RunningLab,
    private readonly requests: Cache<ProtectionRequest>,
    private readonly instances: Record<Site, Cache<VirtualMachineInstance>>,
  ) {}

  static async in(lab: RunningLab, signal: AbortSignal): Promise<Estate> {
    for (const site of [lab.cluster1, lab.cluster2]) {
      await site.applyAll(namespaceManifest('floor'));
      const halted = numbered('floor', 0, FLOOR_VMS).map((vm) => vmManifest(vm, { runStrategy: 'Halted' }));
      await inFlight(IN_FLIGHT, halted, (vm) => site.createAll(vm));
    }
    await lab.cluster1.applyAll(namespaceManifest('bench'));
    return new Estate(lab, await follow(lab.manager, protectionRequests, signal), {
      cluster1: await follow(lab.cluster1, virtualMachineInstances, signal),
      cluster2: await follow(lab.cluster2, virtualMachineInstances, signal),
    });
  }

  /** Seconds for ten patches for each of our VMs, spread over unprotected ones. */
  floor(site: Site): Promise<number> {
    const client = this.lab.cluster(site);
    const patches = Array.from({ length: this.size * PATCHES_PER_VM }, (_, index) => index);
    return secondsFor(() =>
      inFlight(IN_FLIGHT, patches, (index) => {
        const patch = { metadata: { annotations: { patched: `${Date.now()}-${index}` } } };
        return client.patch(virtualMachines, { namespace: 'floor', name: `vm-${index % FLOOR_VMS}` }, patch, {
          strict: false,
        });
      }),
    );
  }

  /** Starts more VMs on cluster1, and resolves to them. */
  async growTo(size: number): Promise<VmName[]> {
    const { cluster1 } = this.lab;
    const added = numbered('bench', this.size, size);
    await inFlight(IN_FLIGHT, added, (vm) => cluster1.createAll(vmWithDisks(vm, { size: '4Mi' }).slice(1)));
    this.size = size;
    await this.untilRunning('cluster1');
    return added;
  }

  async protect(vms: readonly VmName[]): Promise<void> {
    const { manager } = this.lab;
    await inFlight(8, vms, (vm) => manager.create(protectionRequests, protectionRequestFor(vm)));
    await this.untilAtRest();
    await manager.apply(protectionGroups, protectionGroupFor('bench', numbered('bench', 0, this.size)));
    await this.untilRunning('cluster1');
  }

  async untilAtRest(): Promise<void> {
    const troubles = (): string[] => this.requests.list().flatMap((request) => unrest(request) ?? []);
    await waitFor('every VM to be in sync', troubles, {
      ...PATIENCE,
      intervalMs: 200,
      until: ({ length }) => length === 0,
    });
  }

  /** Resolves to the seconds until the last VMI runs, and to a call that waits for the request to be Completed. */
  async failOver(
    target: Site,
    mode: 'planned' | 'unplanned',
  ): Promise<{ seconds: number; finished: () => Promise<object> }> {
    const { manager } = this.lab;
    const request = failoverRequestFor('bench', target, { mode });
    const seconds = await secondsFor(async () => {
      await manager.create(failoverRequests, request);
      await this.untilRunning(target);
    });
    return {
      seconds,
      finished: () => manager.untilPhase(failoverRequests, request.metadata, 'Completed'),
    };
  }

  private async untilRunning(site: Site): Promise<void> {
    const running = (): number => this.instances[site].list().filter(isRunning).length;
    await waitFor(`${this.size} VMIs to run on ${site}`, running, {
      ...PATIENCE,
      until: (count) => count === this.size,
    });
  }
}
