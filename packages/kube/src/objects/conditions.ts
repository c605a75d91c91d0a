import { timestamp } from './types.ts';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  lastTransitionTime: string;
  observedGeneration?: number;
}

export interface ConditionUpdate {
  type: string;
  status: Condition['status'] | boolean;
  reason: string;
  message?: string;
  observedGeneration?: number;
}

/** Returns the list with one condition set. Its lastTransitionTime moves only when its status does. */
export function setCondition<C extends { type: string; status: string; lastTransitionTime?: string } = Condition>(
  conditions: readonly C[] | undefined,
  update: ConditionUpdate,
  now = new Date(),
): (C | Condition)[] {
  const all = conditions ?? [];
  const status = update.status === true ? 'True' : update.status === false ? 'False' : update.status;
  const previous = findCondition(all, update.type);
  const since = previous?.status === status ? previous.lastTransitionTime : undefined;
  const next: Condition = {
    ...update,
    status,
    message: update.message ?? '',
    lastTransitionTime: since ?? timestamp(now),
  };
  return previous ? all.map((condition) => (condition === previous ? next : condition)) : [...all, next];
}

function findCondition<C extends { type: string }>(conditions: readonly C[] | undefined, type: string): C | undefined {
  return conditions?.find((condition) => condition.type === type);
}

export function isConditionTrue(
  conditions: readonly { type: string; status: string }[] | undefined,
  type: string,
): boolean {
  return findCondition(conditions, type)?.status === 'True';
}
