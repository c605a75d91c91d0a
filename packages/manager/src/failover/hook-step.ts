import {
  membersOfHook,
  vmKey,
  type FailoverRequest,
  type HookRun,
  type Problem,
  type ProtectionGroup,
  type VmProgress,
} from '@site-recovery/api';
import { someOf } from '@site-recovery/rules';
import { hookHasEnded, hookHasFailed } from '../hooks/decide.ts';
import type { HookRunner } from '../hooks/runner.ts';
import type { Site } from '../sites/site.ts';
import type { Plan } from './steps.ts';

const RETRY_MS = 1000;

export interface HookStep {
  request: FailoverRequest;
  group: ProtectionGroup | undefined;
  plan: Plan;
  /** The hook's place in the group's spec. */
  index: number;
  site: Site;
  waitingSince: number;
}

export interface HookProgress {
  hooks: HookRun[];
  /** Absent once all its Jobs have ended. */
  lookAgainMs?: number;
  problem?: Problem;
}

function vmsOfRun({ group, plan }: HookStep, run: HookRun): VmProgress[] {
  const entry = group?.spec.hooks?.[run.hook];
  const inNamespace = plan.virtualMachines.filter(({ namespace }) => namespace === run.namespace);
  // The group may have been edited since the plan was made.
  return membersOfHook(entry?.hookRef?.name === run.name ? entry : undefined, inNamespace);
}

/** A hook is not run for VMs that will not start, nor after VMs that did not. */
function whySkipped({ when, state }: HookRun, vms: VmProgress[]): string | undefined {
  const failed = vms.filter((vm) => vm.state === 'Failed').map(vmKey);
  const isMoot = failed.length > 0 && (when === 'PostStart' || failed.length === vms.length);
  return state === 'Pending' && isMoot ? `${someOf(failed, 1)} failed` : undefined;
}

/** Takes the Jobs of one hook, one in each of its namespaces, a step further. */
export async function advanceHook(runner: HookRunner, step: HookStep): Promise<HookProgress> {
  const { request, plan, index, site, waitingSince } = step;
  const advance = async (run: HookRun): Promise<{ run: HookRun; lookAgainMs?: number }> => {
    if (run.hook !== index || hookHasEnded(run)) return { run };
    const vms = vmsOfRun(step, run);
    const message = whySkipped(run, vms);
    if (message) return { run: { ...run, state: 'Skipped', message } };
    return runner.advance({ request, run, site, waitingSince, vmNames: vms.map(({ name }) => name) });
  };
  const results = await Promise.all(plan.hooks.map(advance));
  const hooks = results.map(({ run }) => run);
  const open = results.filter(({ run }) => run.hook === index && !hookHasEnded(run));
  if (open.length > 0)
    return { hooks, lookAgainMs: Math.min(...open.map(({ lookAgainMs = RETRY_MS }) => lookAgainMs)) };

  const failed = hooks.find((run) => run.hook === index && hookHasFailed(run));
  if (!failed) return { hooks };
  const message = `${failed.when} hook ${failed.name} failed in ${failed.namespace} on ${failed.cluster}: ${failed.message}`;
  return { hooks, problem: { reason: failed.state === 'TimedOut' ? 'HookTimedOut' : 'HookFailed', message } };
}
