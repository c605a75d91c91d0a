import {
  isLive,
  isReady,
  type RunStrategy,
  type VirtualMachine,
  type VirtualMachineInstance,
  type VirtualMachineStatus,
} from '@site-recovery/kubevirt';

export const strategyOf = ({ spec }: VirtualMachine): RunStrategy =>
  spec.runStrategy ?? (spec.running ? 'Always' : 'Halted');

/** `restart` stops the VMI and leaves a request to start the next. */
export type PowerStep = 'start' | 'stop' | 'restart' | undefined;

/** What KubeVirt's VM controller does next. `actedOn` is the strategy that it last carried out. */
export function powerStep(
  vm: VirtualMachine,
  vmi: VirtualMachineInstance | undefined,
  actedOn?: RunStrategy,
): PowerStep {
  const strategy = strategyOf(vm);
  const [request] = vm.status?.stateChangeRequests ?? [];
  if (!vmi) {
    if (strategy === 'Always' || strategy === 'Once') return 'start';
    if (strategy === 'Halted') return undefined;
    return request?.action === 'Start' || (strategy === 'RerunOnFailure' && actedOn !== strategy) ? 'start' : undefined;
  }
  if (vmi.metadata.deletionTimestamp || strategy === 'Once') return undefined;
  if (strategy === 'Halted' || (request?.action === 'Stop' && request.uid === vmi.metadata.uid)) return 'stop';
  const hasFailed = vmi.status?.phase === 'Failed';
  if (isLive(vmi) || strategy === 'Manual') return undefined;
  return strategy === 'RerunOnFailure' && hasFailed ? 'restart' : 'stop';
}

/** Whether the first of the VM's state change requests has been carried out. */
export function isRequestDone(vm: VirtualMachine, vmi: VirtualMachineInstance | undefined): boolean {
  const [request] = vm.status?.stateChangeRequests ?? [];
  if (request?.action === 'Stop') return request.uid !== vmi?.metadata.uid || !vmi;
  return request !== undefined && isLive(vmi) && !vmi.metadata.deletionTimestamp;
}

function printableStatus(vmi: VirtualMachineInstance | undefined): string {
  if (!isLive(vmi)) return 'Stopped';
  if (vmi.metadata.deletionTimestamp) return 'Stopping';
  if (vmi.status?.phase === 'Running') return 'Running';
  return vmi.status?.conditions?.some(({ reason }) => reason === 'Unschedulable') ? 'ErrorUnschedulable' : 'Starting';
}

export function summary(vmi: VirtualMachineInstance | undefined, failure: string | undefined): VirtualMachineStatus {
  const ready = isReady(vmi);
  return {
    created: vmi ? true : undefined,
    ready: ready || undefined,
    printableStatus: printableStatus(vmi),
    conditions: [
      { type: 'Ready', status: ready ? 'True' : 'False' },
      ...(vmi?.status?.conditions ?? []).filter(({ type }) => type !== 'Ready'),
      ...(failure ? [{ type: 'Failure', status: 'True', reason: 'FailedCreate', message: failure }] : []),
    ],
  };
}
