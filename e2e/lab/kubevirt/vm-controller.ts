import {
  errorMessage,
  ignoreNotFound,
  keyOf,
  mergePatchBetween,
  ownerReference,
  type Cache,
  type Controller,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import {
  defaultFirmwareUuid,
  virtualMachineInstances,
  virtualMachines,
  type RunStrategy,
  type VirtualMachine,
  type VirtualMachineInstance,
  type VirtualMachineStatus,
} from '@site-recovery/kubevirt';
import type { ClusterView } from '../cluster-view.ts';
import { DataVolumes } from './data-volumes.ts';
import { pinnedDomain, pinRevisions } from './instancetypes.ts';
import { isRequestDone, powerStep, strategyOf, summary } from './run-strategy.ts';

export const VMI_FINALIZER = 'kubevirt.io/foregroundDeleteVirtualMachine';

const RETRY_MS = 500;
// The VM guard knows KubeVirt by this name.
const impersonate = { user: 'system:serviceaccount:kubevirt:kubevirt-controller', groups: ['system:masters'] };

type Vm = Stored<VirtualMachine>;

/** Creates and deletes VMIs as their VMs' run strategies say. */
export class VmController {
  private readonly vms: Cache<VirtualMachine>;
  private readonly dataVolumes: DataVolumes;
  /** Status has its own few workers, so that under load it lags and merges instead of delaying VMIs. */
  private readonly reporter: Controller;
  /** By the VM's key. */
  private readonly memory = new Map<string, { uid: string; actedOn?: RunStrategy; failure?: string }>();

  constructor(
    private readonly view: ClusterView,
    private readonly vmis: Cache<VirtualMachineInstance>,
  ) {
    this.vms = view.cache(virtualMachines);
    this.dataVolumes = new DataVolumes(view);
    view
      .controller('vms', (key) => this.sync(key), 16)
      .watch(this.vms)
      .watch(vmis)
      .watch(this.dataVolumes.cache, ({ metadata }) =>
        (metadata.ownerReferences ?? []).map(({ name }) => keyOf({ ...metadata, name })),
      );
    this.reporter = view.controller('vm-status', (key) => this.report(key), 2);
  }

  private async sync(key: string): Promise<ReconcileResult> {
    const vm = this.vms.get(key);
    if (this.memory.get(key)?.uid !== vm?.metadata.uid) this.memory.delete(key);
    if (!vm || vm.metadata.deletionTimestamp) return undefined;
    const memory = this.memory.get(key) ?? { uid: vm.metadata.uid };
    this.memory.set(key, memory);
    try {
      if (await this.act(vm, memory.actedOn)) memory.actedOn = strategyOf(vm);
      memory.failure = undefined;
      return undefined;
    } catch (error) {
      memory.failure = errorMessage(error);
      return { requeueAfterMs: RETRY_MS };
    } finally {
      this.reporter.addAfter(key, 20);
    }
  }

  /** Resolves to false while the VM waits for its DataVolumes. */
  private async act(stored: Vm, actedOn: RunStrategy | undefined): Promise<boolean> {
    const { client } = this.view;
    const vm = await pinRevisions(client, stored);
    const hasDisks = await this.dataVolumes.provideFor(vm);
    const vmi = this.vmis.get(vm.metadata);
    const requests = vm.status?.stateChangeRequests ?? [];
    if (isRequestDone(vm, vmi)) await this.setRequests(vm, requests.slice(1));
    const step = powerStep(vm, vmi, actedOn);
    if (step === 'start' && !hasDisks) return false;
    if (step === 'start') await this.createInstance(vm);
    if (step === 'restart' && requests.length === 0) await this.setRequests(vm, [{ action: 'Start' }]);
    if (step && vmi)
      await client.delete(virtualMachineInstances, vmi.metadata, { preconditions: { uid: vmi.metadata.uid } });
    return true;
  }

  private async setRequests(vm: Vm, requests: NonNullable<VirtualMachineStatus['stateChangeRequests']>): Promise<void> {
    const status = { stateChangeRequests: requests.length > 0 ? requests : null };
    await this.view.client.patch(virtualMachines, vm.metadata, { status }, { subresource: 'status' });
  }

  /** The firmware's identity shows only on the VMI, as it does for a VM that an older KubeVirt created. */
  private async createInstance(vm: Vm): Promise<void> {
    const { client } = this.view;
    const { namespace, name, uid } = vm.metadata;
    const { metadata, spec } = vm.spec.template;
    const firmware = { uuid: defaultFirmwareUuid(name), serial: uid, ...spec.domain.firmware };
    const ownerReferences = [ownerReference(virtualMachines, vm)];
    const vmi = {
      metadata: { ...metadata, namespace, name, ownerReferences, finalizers: [VMI_FINALIZER] },
      spec: { ...spec, domain: { ...spec.domain, ...(await pinnedDomain(client, vm)), firmware } },
    };
    await client.create(virtualMachineInstances, vmi, { impersonate });
  }

  private async report(key: string): Promise<void> {
    const vm = this.vms.get(key);
    if (!vm) return;
    const { actedOn, failure } = this.memory.get(key) ?? {};
    const wanted = { ...vm.status, ...summary(this.vmis.get(key), failure), runStrategy: actedOn };
    const status = mergePatchBetween(vm.status, wanted);
    if (!status) return;
    await this.view.client
      .patch(virtualMachines, vm.metadata, { status }, { subresource: 'status' })
      .catch(ignoreNotFound);
  }
}
