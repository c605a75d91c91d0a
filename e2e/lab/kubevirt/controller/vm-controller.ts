import { createHash } from 'node:crypto';
import {
  errorMessage,
  ignoreNotFound,
  isConflict,
  keyOf,
  ownerReference,
  type Cache,
  type ReconcileResult,
} from '@site-recovery/kube';
import { Account, withFinalizer } from '../account.ts';
import {
  afterVolumeRequest,
  hasEnded,
  strategyOf,
  switched,
  VMIS,
  VMS,
  type Vm,
  type Vmi,
  type VmManifest,
} from '../objects.ts';
import type { VirtView } from '../virt-view.ts';
import { Instancetypes } from './instancetypes.ts';
import { powerStep } from './run-strategy.ts';
import { provideDataVolumes } from './templates.ts';
import { statusOf, type Findings } from './vm-status.ts';
import { VMI_FINALIZER } from './vmi-controller.ts';

const VM_FINALIZER = 'kubevirt.io/virtualMachineControllerFinalize';
const OBSERVED = { 'kubevirt.io/latest-observed-api-version': 'v1', 'kubevirt.io/storage-observed-api-version': 'v1' };
const RETRY_MS = 500;

/** KubeVirt's UUID for a VM that has lost its own: version 5, from the VM's name. */
function uuidFromName(name: string): string {
  const hex = createHash('sha1').update('6a1a24a1406146078bf4a3963d0c5895', 'hex').update(name).digest('hex');
  const variant = (8 + (parseInt(hex.charAt(16), 16) % 4)).toString(16);
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, `$1-$2-5$3-${variant}$4-$5`);
}

/** Creates and deletes VMIs as their VMs' run strategies say. */
export class VmController {
  private readonly vms: Cache<VmManifest>;
  private readonly account: Account;
  private readonly instancetypes: Instancetypes;
  /** By the VM's key. */
  private readonly startedFrom = new Map<string, Vm['spec']>();

  constructor(private readonly virt: VirtView) {
    const { cluster } = virt;
    this.vms = cluster.cache(VMS);
    this.account = new Account(cluster.client, 'kubevirt-controller');
    this.instancetypes = new Instancetypes(cluster.client, this.account);
    cluster
      .controller('vms', (key) => this.sync(key).catch(ignoreNotFound), 16)
      .watch(this.vms)
      .watch(virt.vmis)
      .watch(virt.dataVolumes, ({ metadata }) =>
        (metadata.ownerReferences ?? []).map(({ name }) => keyOf({ ...metadata, name })),
      );
  }

  private async sync(key: string): Promise<ReconcileResult> {
    const stored = this.vms.get(key);
    if (!stored) return void this.startedFrom.delete(key);
    const vmi = this.virt.vmis.get(key);
    if (stored.metadata.deletionTimestamp) return this.dispose(stored, vmi);

    const findings: Findings = { startedFrom: this.startedFrom.get(key) };
    let vm = await this.adopt(stored);
    try {
      vm = await this.instancetypes.pin(vm);
      findings.provisioning = !(await provideDataVolumes(this.virt, this.account, vm));
      if (!findings.provisioning || strategyOf(vm) === 'Halted') vm = await this.plug(await this.power(vm, vmi), vmi);
    } catch (error) {
      if (isConflict(error)) throw error;
      findings.failure = errorMessage(error);
    }
    await this.account.update(VMS, vm, { status: statusOf(vm, vmi, findings) }, 'status');
    return findings.failure ? { requeueAfterMs: RETRY_MS } : undefined;
  }

  private adopt(vm: Vm): Promise<Vm> {
    const metadata = withFinalizer(vm.metadata, VM_FINALIZER, true);
    const spec = structuredClone(vm.spec);
    (spec.template.spec.domain.firmware ??= {}).uuid ??= uuidFromName(metadata.name);
    const annotations = { ...metadata.annotations, ...OBSERVED };
    return this.account.update(VMS, vm, { metadata: { ...metadata, annotations }, spec });
  }

  private async dispose(vm: Vm, vmi: Vmi | undefined): Promise<void> {
    if (!vmi || vm.metadata.finalizers?.includes('orphan')) {
      await this.account.update(VMS, vm, { metadata: withFinalizer(vm.metadata, VM_FINALIZER, false) });
      return;
    }
    if (!vmi.metadata.deletionTimestamp) await this.account.delete(VMIS, vmi);
    await this.account.update(VMS, vm, { status: statusOf(vm, vmi, {}) }, 'status');
  }

  private async power(vm: Vm, vmi: Vmi | undefined): Promise<Vm> {
    const step = powerStep(vm, vmi);
    if (step === 'unhalt') return this.account.patch(VMS, vm.metadata, switched(vm, true));
    if (step === 'start') await this.createInstance(vm);
    const needsRequest = step === 'restart' && !vm.status?.stateChangeRequests?.length;
    const status = needsRequest ? { ...vm.status, stateChangeRequests: [{ action: 'Start' as const }] } : vm.status;
    const latest = await this.account.update(VMS, vm, { status }, 'status');
    if (step && vmi) await this.account.delete(VMIS, vmi);
    return latest;
  }

  /** A volume goes into the VMI first, by way of virt-api, and only then into the VM. */
  private async plug(vm: Vm, vmi: Vmi | undefined): Promise<Vm> {
    const { volumeRequests = [] } = vm.status ?? {};
    if (vmi && !hasEnded(vmi) && !vmi.metadata.deletionTimestamp) {
      const api = new Account(this.virt.cluster.client, 'kubevirt-apiserver');
      await api.update(VMIS, vmi, { spec: volumeRequests.reduce(afterVolumeRequest, vmi.spec) });
    }
    const template = { ...vm.spec.template, spec: volumeRequests.reduce(afterVolumeRequest, vm.spec.template.spec) };
    return this.account.update(VMS, vm, { spec: { ...vm.spec, template } });
  }

  private async createInstance(vm: Vm): Promise<void> {
    const { namespace, name } = vm.metadata;
    const spec = await this.instancetypes.expand(vm);
    const { devices } = spec.domain;
    if (!spec.networks?.length && !devices.interfaces?.length && devices.autoattachPodInterface !== false) {
      spec.networks = [{ name: 'default', pod: {} }];
      devices.interfaces = [{ name: 'default', bridge: {} }];
    }
    const own = { namespace, name, ownerReferences: [ownerReference(VMS, vm)], finalizers: [VMI_FINALIZER] };
    await this.account.create(VMIS, { metadata: { ...vm.spec.template.metadata, ...own }, spec });
    this.startedFrom.set(keyOf(vm), vm.spec);
  }
}
