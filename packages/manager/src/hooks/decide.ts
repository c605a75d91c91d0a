import type { HookRun } from '@site-recovery/api';
import type { Job } from '@site-recovery/kube';

export interface HookFacts {
  run: HookRun;
  /** Undefined if there is no such Job, and while its cluster cannot be asked. */
  job: Job | undefined;
  siteReachable: boolean;
  /** Why the Hook cannot be run as it stands. */
  unusable: string | undefined;
  /** Its time is up, and Kubernetes has had a while to say so. */
  overdue: boolean;
}

export interface HookOutcome {
  state: 'Succeeded' | 'Failed' | 'TimedOut';
  message?: string;
}

export type HookAction = { type: 'create' } | { type: 'wait' } | ({ type: 'finish' } & HookOutcome);

export const hookHasEnded = ({ state }: HookRun): boolean => state !== 'Pending' && state !== 'Running';

export const hookHasFailed = ({ state }: HookRun): boolean => state === 'Failed' || state === 'TimedOut';

function outcomeOf(job: Job): HookOutcome | undefined {
  const holding = (job.status?.conditions ?? []).filter(({ status }) => status === 'True');
  if (holding.some(({ type }) => type === 'Complete')) return { state: 'Succeeded' };
  const failed = holding.find(({ type }) => type === 'Failed');
  if (!failed) return undefined;
  return failed.reason === 'DeadlineExceeded'
    ? { state: 'TimedOut', message: `it did not end within ${job.spec?.activeDeadlineSeconds}s` }
    : { state: 'Failed', message: 'its pod failed' };
}

export function nextHookAction({ run, job, siteReachable, unusable, overdue }: HookFacts): HookAction {
  const outcome = job && outcomeOf(job);
  if (outcome) return { type: 'finish', ...outcome };
  if (overdue) {
    const message = siteReachable ? 'it did not end in time' : `${run.cluster} could not be reached in time`;
    return { type: 'finish', state: 'TimedOut', message };
  }
  if (job || !siteReachable) return { type: 'wait' };
  // Nobody knows how far it came, and a hook must never run twice.
  if (run.state === 'Running')
    return { type: 'finish', state: 'Failed', message: 'its Job was deleted before it ended' };
  return unusable ? { type: 'finish', state: 'Failed', message: unusable } : { type: 'create' };
}
