import { timestamp } from '@site-recovery/kube';
import type { Condition, VmiStatus } from './objects.ts';

export type Verdicts = Record<string, Omit<Condition, 'type'> | false | undefined>;

/** Sets these types of condition, drops those without a verdict, and leaves the rest to their writers. */
export function withConditions(conditions: readonly Condition[] = [], verdicts: Verdicts): Condition[] {
  const types = new Set([...conditions.map(({ type }) => type), ...Object.keys(verdicts)]);
  return [...types].flatMap((type) => {
    const old = conditions.find((condition) => condition.type === type);
    const verdict = type in verdicts ? verdicts[type] : old;
    if (!verdict) return [];
    if (old && old.status === verdict.status && old.message === verdict.message) return [old];
    // The real virt-controller patches conditions with a test that fails if either time is absent.
    return [{ lastProbeTime: timestamp(), lastTransitionTime: timestamp(), ...verdict, type }];
  });
}

/** The real virt-controller backs off from restarting a VMI that has no record of having been Running. */
export function inPhase(status: VmiStatus = {}, phase: string): VmiStatus {
  if (status.phase === phase) return status;
  const history = [...(status.phaseTransitionTimestamps ?? []), { phase, phaseTransitionTimestamp: timestamp() }];
  return { ...status, phase, phaseTransitionTimestamps: history };
}
