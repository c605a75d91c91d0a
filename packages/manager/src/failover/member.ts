// What one VM needs next in the step that is running. It goes by what the clusters show, so a step can be repeated.
import type { ArbitrationRecord, FailoverMode, FailoverStep, Problem, VmProgress } from '@site-recovery/api';
import type { Assessment, Refusal } from '@site-recovery/arbitration';
import {
  hasRunItsCourse,
  holdOf,
  isLive,
  isReady,
  runPolicyOf,
  wantsToRun,
  type VirtualMachine,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import type { SiteFacts } from '../verdict/facts.ts';

export type MemberAction =
  | 'hold'
  | 'letGo'
  | 'start'
  | 'beginHandover'
  | 'cancelHandover'
  | 'completeHandover'
  | 'takeOver'
  | 'restore'
  | 'recover';

export interface MemberView {
  progress: VmProgress;
  mode: FailoverMode;
  /** Undefined if the VM has no ProtectionRequest any more. */
  assessment: Assessment | undefined;
  /** Why the arbiter would not let this failover begin now. */
  refusal?: Refusal;
  /** The site that the step works on, with the VM and its instance there. */
  site: SiteFacts;
  vm?: VirtualMachine;
  vmi?: VirtualMachineInstance;
  target: SiteFacts;
  /** A write of arbitration's that a site refuses. */
  refusedWrite?: Problem;
  /** This process has asked it to start. */
  askedToStart: boolean;
  /** The request names a recovery point. */
  fromPoint?: boolean;
  /** The record or the target's copy is of this request's recovery. */
  isRecovered?: boolean;
  /** This process has seen that point's claims bound. */
  isRestored?: boolean;
}

export interface MemberDecision {
  /** `done` is for this step only. */
  type: MemberAction | 'wait' | 'done' | 'fail';
  state?: VmProgress['state'];
  problem?: Problem;
  /** The point that the VM has turned out to start from. */
  recoveryPoint?: string;
  dataLossAccepted?: boolean;
  /** It has changed sites since this request began, which a VM that is first seen starting shows in no state. */
  isHandedOver?: boolean;
}

type Known = MemberView & { assessment: Assessment; record: ArbitrationRecord };

const wait = (reason: string, message: string, state?: VmProgress['state']): MemberDecision => ({
  type: 'wait',
  problem: { reason, message },
  state,
});

export const fail = (problem: Problem): MemberDecision => ({ type: 'fail', state: 'Failed', problem });

export const refused = ({ reason, message, transient }: Refusal): MemberDecision =>
  transient ? wait(reason, message) : fail({ reason, message });

const unreachable = ({ name }: SiteFacts): MemberDecision => wait('ClusterUnreachable', `${name} cannot be reached`);

const noSuchVm = ({ name }: SiteFacts): MemberDecision =>
  fail({ reason: 'VirtualMachineNotFound', message: `it is gone from ${name}` });

const RESTARTING = wait('Restarting', 'Site Recovery is restarting it');

const hasCrossed = ({ record, target, fromPoint, isRecovered = false }: Known): boolean =>
  record.active === target.id && (!fromPoint || isRecovered);

function stop(view: Known): MemberDecision {
  const { site, vm, vmi, refusal } = view;
  if (hasCrossed(view)) return { type: 'done' };
  if (refusal && !refusal.transient) return refused(refusal);
  if (!site.reachable) return unreachable(site);
  if (!vm) return noSuchVm(site);
  const hold = holdOf(vm);
  if (!hold) return { type: 'hold', state: 'Stopping' };
  if (hold.purpose === 'Restart') return RESTARTING;
  if (isLive(vmi)) return wait('Stopping', `it still runs on ${site.name}`, 'Stopping');
  return { type: 'done', state: 'Stopped' };
}

function demote(view: Known): MemberDecision {
  const { site, record, assessment, refusal } = view;
  if (hasCrossed(view) || assessment.handedOver) return { type: 'done' };
  if (!record.handover) return { type: 'beginHandover' };
  if (refusal && !refusal.transient) return refused(refusal);
  return {
    type: 'wait',
    problem: assessment.problem ?? { reason: 'Demoting', message: `${site.name} has yet to give up its disks` },
  };
}

const lossIn = ({ record, progress }: Known): Pick<MemberDecision, 'recoveryPoint' | 'dataLossAccepted'> => ({
  recoveryPoint: record.pointRecovery?.point,
  dataLossAccepted: record.epoch === progress.epoch ? undefined : record.dataLossAccepted,
});

const cross =
  (type: MemberAction) =>
  (view: Known): MemberDecision =>
    hasCrossed(view) ? { type: 'done', state: 'Promoting', ...lossIn(view) } : { type };

const restore = ({ isRestored, site }: Known): MemberDecision =>
  isRestored ? { type: 'done' } : site.reachable ? { type: 'restore' } : unreachable(site);

export const BOOTING = 'booting';

function whyNotReady({ vm, vmi, site }: Known): string {
  const conditions = [...(vmi?.status?.conditions ?? []), ...(vm?.status?.conditions ?? [])];
  const fault = conditions.find(
    ({ type, status }) =>
      status === (type === 'Failure' ? 'True' : 'False') && /^(Failure|PodScheduled|Synchronized)$/.test(type),
  );
  const phase = vmi?.status?.phase ?? 'not yet created';
  const state = phase === 'Running' ? BOOTING : phase;
  return `it is not ready on ${site.name}: ${fault?.message ?? `its instance is ${state}`}`;
}

function boot(view: Known): MemberDecision {
  const { site, vm, vmi, assessment, progress } = view;
  if (!site.reachable) return unreachable(site);
  // What runs there meanwhile is the VM from before.
  if (view.record.pointRecovery) return { type: 'wait', problem: assessment.problem };
  if (!vm) return noSuchVm(site);
  const hold = holdOf(vm);
  const { runStrategy } = runPolicyOf(vm);
  const isManual = runStrategy === 'Manual';
  if (hold?.purpose === 'Restart') return RESTARTING;
  if (hold && !assessment.promoted) {
    // A takeover leaves the other copy stale, which keeps nothing from starting.
    const problem = assessment.problem?.reason === 'ReplicaStale' ? undefined : assessment.problem;
    return {
      type: 'wait',
      problem: problem ?? { reason: 'Promoting', message: `its disks are not writable on ${site.name} yet` },
    };
  }
  // KubeVirt can overlook the start of such a VM while its last instance is still there.
  if (hold && (isManual || runStrategy === 'RerunOnFailure') && vmi)
    return wait('Stopping', `it is still stopping on ${site.name}`);
  if (hold) return { type: 'letGo', state: 'Starting' };

  if (isReady(vmi)) return { type: 'done', state: 'Ready' };
  const hasGivenUp = runStrategy === 'RerunOnFailure' && vm.status?.runStrategy === runStrategy && !vm.status.created;
  const wasLeftStopped = hasRunItsCourse(vm) && !progress.startedAt;
  if (!(isManual ? progress.manualStart : wantsToRun(vm) && !wasLeftStopped)) return { type: 'done', state: 'Halted' };
  const needsAsking = (isManual || hasGivenUp) && !vmi && !view.askedToStart && !vm.status?.stateChangeRequests?.length;
  return needsAsking ? { type: 'start', state: 'Starting' } : wait('NotReady', whyNotReady(view), 'Starting');
}

function start(view: Known): MemberDecision {
  const { record, assessment, mode, site, fromPoint } = view;
  if (fromPoint && !hasCrossed(view)) return { type: 'recover' };
  if (!hasCrossed(view)) {
    return mode === 'unplanned'
      ? { type: 'takeOver' }
      : fail({ reason: 'Overtaken', message: `it no longer belongs to ${site.name}` });
  }
  if (mode === 'unplanned' && record.unverified) return { type: 'takeOver' };
  // Left by a planned request the other way, which this one has superseded.
  if (record.handover) return { type: 'cancelHandover' };
  const next = boot(view);
  // Only asking again tells whether the target has turned out unable to promote.
  const asksAgain = mode === 'unplanned' && !assessment.promoted && next.type === 'wait';
  return {
    ...next,
    ...(asksAgain && { type: 'takeOver' }),
    ...lossIn(view),
    isHandedOver: record.epoch !== view.progress.epoch,
  };
}

function reclaim(view: Known): MemberDecision {
  return view.record.handover && !hasCrossed(view) ? { type: 'cancelHandover' } : { type: 'done' };
}

function restart(view: Known): MemberDecision {
  const { record, progress, vm, site, target } = view;
  if (hasCrossed(view)) return fail({ reason: 'Overtaken', message: `it belongs to ${target.name} now` });
  if (record.handover) return { type: 'cancelHandover' };
  const wasLeftAlone = site.reachable && !progress.stoppingAt && !progress.startedAt && !(vm && holdOf(vm));
  return wasLeftAlone ? { type: 'done' } : boot(view);
}

const DECIDERS: Partial<Record<FailoverStep['name'], (view: Known) => MemberDecision>> = {
  Stop: stop,
  Demote: demote,
  Promote: cross('completeHandover'),
  TakeOver: cross('takeOver'),
  Restore: restore,
  Recover: cross('recover'),
  Start: start,
  Reclaim: reclaim,
  Restart: restart,
};

export const worksOnSource = (step: FailoverStep['name']): boolean =>
  ['PreStop', 'Stop', 'Demote', 'Reclaim', 'Restart'].includes(step);

export function decideMember(step: FailoverStep['name'], view: MemberView): MemberDecision {
  const { assessment, progress, target } = view;
  if (!assessment) return fail({ reason: 'NotProtected', message: 'its ProtectionRequest is gone' });
  const { record } = assessment;
  if (!record) return wait('RecordLost', 'its arbitration record has yet to be recovered');
  if (record.active !== target.id && record.epoch !== progress.epoch) {
    return fail({ reason: 'Overtaken', message: `something else has moved it, and it is at epoch ${record.epoch}` });
  }
  const decision = DECIDERS[step]?.({ ...view, assessment, record }) ?? { type: 'done' };
  const isWaiting = decision.type === 'wait' || decision.type === 'takeOver';
  return isWaiting && view.refusedWrite && !assessment.promoted
    ? { ...decision, problem: view.refusedWrite }
    : decision;
}

export const REQUEST_FAILED = 'RequestFailed';

const REACHED_AT = {
  Stopping: 'stoppingAt',
  Stopped: 'stoppedAt',
  Promoting: 'handedOverAt',
  Starting: 'startedAt',
  Ready: 'readyAt',
} as const;

/** A VM's entry after a decision. Each time is that of the first sight. */
export function progressAfter(progress: VmProgress, decision: MemberDecision, now: string): VmProgress {
  const { state, recoveryPoint, dataLossAccepted, isHandedOver } = decision;
  // A write that is tried again has not been taken yet.
  const isRetry = progress.reason === REQUEST_FAILED && !['wait', 'done', 'fail'].includes(decision.type);
  const problem = isRetry ? progress : decision.problem;
  if (progress.state === 'Failed' && !state) return progress;
  const next = { ...progress, state: state ?? progress.state, reason: problem?.reason, message: problem?.message };
  if (recoveryPoint) next.recoveryPoint = recoveryPoint;
  if (dataLossAccepted) next.dataLossAccepted = true;
  if (isHandedOver) next.handedOverAt ??= now;
  if (state && state in REACHED_AT) next[REACHED_AT[state as keyof typeof REACHED_AT]] ??= now;
  return next;
}
