import { hasEnded, strategyOf, type Vm, type Vmi } from '../objects.ts';

/** `restart` stops the VMI and leaves a request to start the next. `unhalt` rewrites the VM's strategy. */
export type PowerStep = 'start' | 'stop' | 'restart' | 'unhalt' | undefined;

function withoutInstance(vm: Vm): PowerStep {
  const strategy = strategyOf(vm);
  const isAsked = vm.status?.stateChangeRequests?.[0]?.action === 'Start';
  if (strategy === 'Halted') return isAsked ? 'unhalt' : undefined;
  if (strategy === 'Manual') return isAsked ? 'start' : undefined;
  // RerunOnFailure starts by itself only at the moment that it becomes the strategy.
  return strategy !== 'RerunOnFailure' || isAsked || vm.status?.runStrategy !== strategy ? 'start' : undefined;
}

/** What KubeVirt's VM controller does next. */
export function powerStep(vm: Vm, vmi: Vmi | undefined): PowerStep {
  if (!vmi) return withoutInstance(vm);
  const strategy = strategyOf(vm);
  const [request] = vm.status?.stateChangeRequests ?? [];
  if (vmi.metadata.deletionTimestamp || strategy === 'Once') return undefined;
  if (strategy === 'RerunOnFailure' && vmi.status?.phase === 'Failed') return 'restart';
  if (strategy === 'Halted' || (request?.action === 'Stop' && request.uid === vmi.metadata.uid)) return 'stop';
  return hasEnded(vmi) && strategy !== 'Manual' ? 'stop' : undefined;
}

/** Whether the first of the VM's state change requests has been carried out. */
export function isRequestDone(vm: Vm, vmi: Vmi | undefined): boolean {
  const [request] = vm.status?.stateChangeRequests ?? [];
  if (request?.action === 'Stop') return !vmi || request.uid !== vmi.metadata.uid;
  return !!request && !!vmi && !hasEnded(vmi) && !vmi.metadata.deletionTimestamp;
}
