import {
  currentReplica,
  drbdResources,
  vmKey,
  type ArbitrationRecord,
  type DrbdResource,
  type Resource,
} from '@site-recovery/api';
import { isConflict, isUnreachable, mergePatchBetween, pause, type KubeClient } from '@site-recovery/kube';
import {
  needsStartRequest,
  isHalted,
  isLive,
  letGo,
  virtualMachineInstances,
  virtualMachines,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { VmName } from '../cli/arguments.ts';
import { CliError, EXIT } from '../cli/errors.ts';

const POLL_MS = 250;

/** One VM on the workload cluster. Each change is a compare-and-swap, and is made again if it loses. */
export class Copy {
  constructor(
    readonly client: KubeClient,
    readonly vm: VmName,
    private readonly timeoutMs = Infinity,
  ) {}

  /** Polls until `attempt` returns nothing. What it returns instead is what it is waiting for. */
  async until(attempt: () => Promise<string | undefined>): Promise<void> {
    const deadline = Date.now() + this.timeoutMs;
    for (;;) {
      const awaited = await attempt().catch((error: unknown) => {
        if (!isConflict(error) && !isUnreachable(error)) throw error;
        return (error as Error).message;
      });
      if (awaited === undefined) return;
      if (Date.now() > deadline) {
        throw new CliError(`${vmKey(this.vm)}: ${awaited}`, 'Run the command again to go on.', EXIT.timedOut);
      }
      await pause(POLL_MS);
    }
  }

  untilGone(resource: Resource<unknown>, awaited: string): Promise<void> {
    return this.until(async () => ((await this.client.get(resource, this.vm)) ? awaited : undefined));
  }

  changeRecord(change: (record: ArbitrationRecord, resource: DrbdResource) => ArbitrationRecord): Promise<void> {
    return this.until(async () => {
      const resource = await this.client.get(drbdResources, this.vm);
      if (!resource?.spec.record) throw new CliError(`${vmKey(this.vm)} is no longer protected on this cluster`);
      const record = mergePatchBetween(resource.spec.record, change(resource.spec.record, resource));
      const { resourceVersion } = resource.metadata;
      if (record) await this.client.patch(drbdResources, this.vm, { metadata: { resourceVersion }, spec: { record } });
      return undefined;
    });
  }

  untilWritable(): Promise<void> {
    return this.until(async () => {
      const resource = await this.client.get(drbdResources, this.vm);
      const { seq = -1, writable, frozen, problem } = currentReplica(resource) ?? {};
      if (writable && !frozen && seq >= (resource?.spec.record?.seq ?? 0)) return undefined;
      return problem?.message ?? `the agent on ${resource?.status?.placement?.node} has not made its disks writable`;
    });
  }

  /** A VM whose guest had shut down is held without being halted, and KubeVirt leaves its finished instance. */
  untilStopped(): Promise<void> {
    return this.until(async () => {
      const [vm, vmi] = await Promise.all([this.readVm(), this.client.get(virtualMachineInstances, this.vm)]);
      return (isHalted(vm) ? vmi : isLive(vmi)) ? 'it has not stopped' : undefined;
    });
  }

  async readVm(): Promise<VirtualMachine> {
    const vm = await this.client.get(virtualMachines, this.vm);
    if (!vm) throw new CliError(`this cluster has no VM ${vmKey(this.vm)}`);
    return vm;
  }

  /** Resolves to the VM as it was before. */
  async changeVm(change: (vm: VirtualMachine) => VirtualMachine): Promise<VirtualMachine | undefined> {
    let before: VirtualMachine | undefined;
    await this.until(async () => {
      before = await this.readVm();
      await this.client.replace(virtualMachines, change(before));
      return undefined;
    });
    return before;
  }

  /** Gives the VM its run policy back. `finish` makes further changes in the same write. */
  async release(finish: (vm: VirtualMachine) => VirtualMachine = (vm) => vm): Promise<void> {
    const before = await this.changeVm((vm) => finish(letGo(vm)));
    if (!before || !needsStartRequest(before)) return;
    const status = { stateChangeRequests: [{ action: 'Start' }] };
    await this.client.patch(virtualMachines, this.vm, { status }, { subresource: 'status' });
  }
}
