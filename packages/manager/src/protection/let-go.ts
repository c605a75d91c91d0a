// The end of a restart. A VM under the Manual strategy must also be asked to start, which takes a second write, so
// the first one notes that it is owed.
import { ANNOTATIONS, LABELS, vmId } from '@site-recovery/api';
import { holdOf, isLive, letGo, onPlainDisks, withoutMarks, type VirtualMachine } from '@site-recovery/kubevirt';
import type { Side } from './facts.ts';
import type { Plan } from './plan.ts';

function owingStart(vm: VirtualMachine): VirtualMachine {
  const { labels, annotations } = vm.metadata;
  const marks = {
    // The label keeps an unprotected VM in sight until then.
    labels: { ...labels, [LABELS.protected]: vmId(vm.metadata) },
    annotations: { ...annotations, [ANNOTATIONS.startOwed]: 'true' },
  };
  return { ...vm, metadata: { ...vm.metadata, ...marks } };
}

export function letVmGo({ site }: Side, vm: VirtualMachine, as: 'protected' | 'unprotected'): Plan {
  const released = as === 'protected' ? letGo(vm) : withoutMarks(onPlainDisks(letGo(vm)));
  return { do: 'updateVm', site, vm, wanted: holdOf(vm)?.started ? owingStart(released) : released };
}

export function payOwedStart({ site, vm, vmi }: Side): Plan {
  if (!vm?.metadata.annotations?.[ANNOTATIONS.startOwed]) return undefined;
  // KubeVirt answers a start request for a halted VM by changing its strategy to Always.
  return { do: 'payStart', site, vm, isDue: vm.spec.runStrategy === 'Manual' && !isLive(vmi) };
}
