import { timestamp } from '@site-recovery/kube';
import type { Condition, VmiStatus } from './objects.ts';

export type Verdicts = Record<string, Omit<Condition, 'type'> | false | undefined>;

const orNow = (time: string | undefined): string => time ?? timestamp();

/** Sets these types of condition, drops those without a verdict, and leaves the rest to their writers. */
export function withConditions(conditions: readonly Condition[] = [], verdicts: Verdicts): Condition[] {
  const types = new Set([...conditions.map(({ type }) => type), ...Object.keys(verdicts)]);
  return [...types].flatMap((type) => {
    const old = conditions.find((condition) => condition.type === type);
    const verdict = type in verdicts ? verdicts[type] : old;
    if (!verdict) return [];
    const latest = old?.status === verdict.status && old.message === verdict.message ? old : verdict;
    // A merge patch drops a time that is null, and the real virt-controller cannot patch a condition that lacks one.
    const [lastProbeTime, lastTransitionTime] = [latest.lastProbeTime, latest.lastTransitionTime].map(orNow);
    return [{ ...latest, type, lastProbeTime, lastTransitionTime }];
  });
}

/** The real virt-controller backs off from restarting a VMI that has no record of having been Running. */
export function inPhase(status: VmiStatus = {}, phase: string): VmiStatus {
  if (status.phase === phase) return status;
  const history = [...(status.phaseTransitionTimestamps ?? []), { phase, phaseTransitionTimestamp: timestamp() }];
  return { ...status, phase, phaseTransitionTimestamps: history };
}
