// What virtctl's start, stop, restart, migrate, addvolume and removevolume call.
import { isConflict, type KubeClient, type ObjectName } from '@site-recovery/kube';
import type { Account } from '../account.ts';
import { refusal } from '../json-server.ts';
import {
  afterVolumeRequest,
  claimBehind,
  hasEnded,
  isHotplugged,
  MIGRATIONS,
  strategyOf,
  switched,
  VMIS,
  VMS,
  type PowerRequest,
  type Vm,
  type Vmi,
  type VmiSpec,
  type VolumeRequest,
} from '../objects.ts';

const START: PowerRequest = { action: 'Start' };
const stopOf = ({ metadata }: Vmi): PowerRequest => ({ action: 'Stop', uid: metadata.uid });

/** A list is requests to leave in the VM's status, and a boolean is the run policy to give it. */
function powerChange(action: string, vm: Vm, vmi: Vmi | undefined): PowerRequest[] | boolean {
  const strategy = strategyOf(vm);
  const isUp = vmi && !hasEnded(vmi);
  const takesRequests = strategy === 'Manual' || strategy === 'RerunOnFailure';
  const unsupported = refusal(409, `${strategy} does not support manual ${action} requests`);
  if (action === 'start') {
    if (isUp) throw refusal(409, 'VM is already running');
    if (strategy === 'Halted') return true;
    if (!takesRequests || (strategy === 'RerunOnFailure' && vmi?.status?.phase === 'Failed')) throw unsupported;
    return vmi ? [stopOf(vmi), START] : [START];
  }
  if (action === 'restart' && (strategy === 'Halted' || strategy === 'Once')) throw unsupported;
  if (action === 'stop' && (strategy === 'Always' || strategy === 'Once')) return false;
  if (action === 'restart' && vmi) return [stopOf(vmi), START];
  if (!isUp) throw refusal(409, 'VM is not running');
  if (!takesRequests) throw unsupported;
  return [stopOf(vmi)];
}

function volumeRequest(action: string, body: unknown, { volumes = [] }: VmiSpec): VolumeRequest {
  const options = body as Partial<NonNullable<VolumeRequest['addVolumeOptions']>>;
  const { name, disk, volumeSource } = options;
  if (!name) throw refusal(400, 'name must be set');
  const existing = volumes.find((volume) => volume.name === name);
  if (action === 'removevolume') {
    if (!existing) throw refusal(409, `the volume ${name} does not exist`);
    if (!isHotplugged(existing)) throw refusal(409, `the volume ${name} is not hotpluggable`);
    return { removeVolumeOptions: { name } };
  }
  const source = volumeSource?.dataVolume ?? volumeSource?.persistentVolumeClaim;
  if (!disk || !volumeSource || !source) throw refusal(400, 'disk and volumeSource must be set');
  if (existing ?? volumes.some((volume) => claimBehind(volume) === claimBehind(volumeSource)))
    throw refusal(409, `the volume ${name}, or its source, already exists`);
  source.hotpluggable = true;
  return { addVolumeOptions: { name, disk: Object.assign(disk, { name }), volumeSource } };
}

export const VM_ACTIONS = ['start', 'stop', 'restart', 'migrate', 'addvolume', 'removevolume'];

export class Subresources {
  constructor(
    private readonly client: KubeClient,
    private readonly account: Account,
  ) {}

  async perform(plural: string, target: ObjectName, action: string, body: unknown): Promise<void> {
    const [vm, vmi] = await Promise.all([this.client.get(VMS, target), this.client.get(VMIS, target)]);
    const object = plural === VMS.plural ? vm : vmi;
    if (!object) throw refusal(404, `${plural} "${target.name}" not found`);
    const write =
      vm && object === vm ? this.changeVm(vm, vmi, action, body) : this.changeVmi(object as Vmi, action, body);
    try {
      await write();
    } catch (error) {
      if (!isConflict(error)) throw error;
      await this.perform(plural, target, action, body);
    }
  }

  /** Throws a refusal, or returns the write. */
  private changeVm(vm: Vm, vmi: Vmi | undefined, action: string, body: unknown): () => Promise<unknown> {
    const { status = {} } = vm;
    if (action === 'migrate') {
      const metadata = { namespace: vm.metadata.namespace, generateName: 'kubevirt-migrate-vm-' };
      return () => this.account.create(MIGRATIONS, { metadata, spec: { vmiName: vm.metadata.name } });
    }
    if (action.endsWith('volume')) {
      const volumeRequests = [...(status.volumeRequests ?? []), volumeRequest(action, body, vm.spec.template.spec)];
      return () => this.account.update(VMS, vm, { status: { ...status, volumeRequests } }, 'status');
    }
    const change = powerChange(action, vm, vmi);
    if (typeof change === 'boolean') return () => this.account.patch(VMS, vm.metadata, switched(vm, change));
    if (status.stateChangeRequests?.length && action !== 'stop') throw refusal(500, 'a stop or start is under way');
    return () => this.account.update(VMS, vm, { status: { ...status, stateChangeRequests: change } }, 'status');
  }

  private changeVmi(vmi: Vmi, action: string, body: unknown): () => Promise<unknown> {
    if (!action.endsWith('volume')) throw refusal(404, `a VMI has no subresource ${action}`);
    if (vmi.status?.phase !== 'Running') throw refusal(409, 'VMI is not running');
    const spec = afterVolumeRequest(vmi.spec, volumeRequest(action, body, vmi.spec));
    return () => this.account.update(VMIS, vmi, { spec });
  }
}
