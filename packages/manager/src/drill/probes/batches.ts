// Shares a drill's probes out among pods, and takes their outcomes back into its status.
import {
  DEFAULT_PROBE_TIMEOUT,
  parseDuration,
  type DrillStatus,
  type DrillVm,
  type Probe,
  type ProbeResult,
} from '@site-recovery/api';
import { decodeOutcomes, MAX_TARGETS_PER_POD } from './protocol.ts';

export interface ProbeRun {
  vm: DrillVm;
  probe: Probe;
  timeoutMs: number;
  result: ProbeResult;
}

/** The probes of one pod. Their VMs share a namespace. */
export interface ProbeBatch {
  podName: string;
  sourceNamespace: string;
  runs: ProbeRun[];
}

export interface ProbePodFacts {
  ended: boolean;
  /** Its termination message. */
  report?: string;
  /** Why it has not started, or how it ended. */
  trouble?: string;
}

export const probesFor = (vmName: string, probes: Probe[]): ProbeResult[] =>
  probes.flatMap(({ type, port, vmName: only }, index) =>
    !only || only === vmName ? [{ type, port, index, state: 'Pending' as const }] : [],
  );

/** The same from the start of the Probe step to its end, since no VM becomes ready in it. */
export function probeBatches({ virtualMachines = [], probes = [] }: DrillStatus): ProbeBatch[] {
  const batches: ProbeBatch[] = [];
  const open = new Map<string, ProbeBatch>();
  for (const vm of virtualMachines.filter(({ readyAt }) => readyAt)) {
    for (const result of vm.probes ?? []) {
      const probe = probes[result.index] ?? result;
      let batch = open.get(vm.namespace);
      if (!batch || batch.runs.length === MAX_TARGETS_PER_POD) {
        batch = { podName: `probe-${batches.length}`, sourceNamespace: vm.namespace, runs: [] };
        batches.push(batch);
        open.set(vm.namespace, batch);
      }
      const timeoutMs = parseDuration(probes[result.index]?.timeout ?? DEFAULT_PROBE_TIMEOUT) ?? 0;
      batch.runs.push({ vm, probe, timeoutMs, result });
    }
  }
  return batches;
}

export function recordOutcomes({ podName, runs }: ProbeBatch, { ended, report, trouble }: ProbePodFacts): void {
  const outcomes = decodeOutcomes(report, runs.length);
  for (const [index, { vm, result }] of runs.entries()) {
    const outcome = outcomes?.[index];
    if (outcome) {
      const { error: message, attempts, milliseconds } = outcome;
      Object.assign(result, { state: message === undefined ? 'Passed' : 'Failed', attempts, milliseconds, message });
    } else if (ended) {
      Object.assign(result, {
        state: 'Failed',
        message: `pod ${podName} ended with no report (${trouble ?? 'no cause given'})`,
      });
    } else {
      Object.assign(vm, {
        reason: trouble && 'ProbePodWaiting',
        message: trouble && `pod ${podName} waits: ${trouble}`,
      });
    }
  }
}
