import type { VirtualMachine, VirtualMachineInstance } from './types.ts';

/** A finished VMI stays until its VM is halted or started again, but it writes no more. */
export const isLive = (vmi: VirtualMachineInstance | undefined): vmi is VirtualMachineInstance =>
  vmi !== undefined && vmi.status?.phase !== 'Succeeded' && vmi.status?.phase !== 'Failed';

export const isRunning = (vmi: VirtualMachineInstance | undefined): boolean =>
  vmi?.status?.phase === 'Running' && vmi.metadata.deletionTimestamp === undefined;

export const isReady = (vmi: VirtualMachineInstance | undefined): boolean =>
  isRunning(vmi) && (vmi?.status?.conditions ?? []).some(({ type, status }) => type === 'Ready' && status === 'True');

/** Why KubeVirt cannot do what the VM's spec asks, if it says so. */
export const failureOf = (vm: VirtualMachine | undefined): string | undefined =>
  vm?.status?.conditions?.find(({ type, status }) => type === 'Failure' && status === 'True')?.message;
