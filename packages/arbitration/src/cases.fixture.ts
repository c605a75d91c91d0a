// A rule is specified by one state in which it applies, and by the changes to that state which alter its answer or must not.
import { describe, expect, test } from '@jest/globals';

/** Merged into a state, field by field. A list's items are addressed by index, and a function replaces a value. */
export type Change = object;

export function changed<T>(state: T, ...changes: Change[]): T {
  const merge = (base: unknown, change: unknown): unknown => {
    if (typeof change === 'function') return (change as (old: unknown) => unknown)(base);
    if (typeof change !== 'object' || change === null || Array.isArray(change) || !base) return change;
    const result = (Array.isArray(base) ? [...(base as unknown[])] : { ...base }) as Record<string, unknown>;
    for (const [key, value] of Object.entries(change)) result[key] = merge(result[key], value);
    return result;
  };
  return changes.reduce<unknown>(merge, state) as T;
}

export interface Cases {
  given?: Change[];
  gives: unknown;
  /** Each of these makes the answer false or undefined. */
  unless?: Record<string, Change | Change[]>;
  /** Each of these leaves it as it is. */
  evenIf?: Record<string, Change | Change[]>;
  /** Each of these gives the answer that comes last in its list. */
  but?: Record<string, unknown[]>;
}

export function specify<T>(name: string, state: T, rule: (state: T) => unknown, cases: Cases): void {
  const { given = [], gives, unless = {}, evenIf = {}, but = {} } = cases;
  const answer = (...changes: (Change | Change[])[]): unknown => rule(changed(state, ...given, ...changes.flat()));
  describe(name, () => {
    test('applies', () => expect(answer()).toEqual(gives));
    for (const [why, change] of Object.entries(unless))
      test(`unless ${why}`, () => expect([false, undefined]).toContain(answer(change)));
    for (const [why, change] of Object.entries(evenIf))
      test(`even if ${why}`, () => expect(answer(change)).toEqual(gives));
    for (const [why, list] of Object.entries(but))
      test(`but differs if ${why}`, () => expect(answer(list.slice(0, -1))).toEqual(list.at(-1)));
  });
}
