import { expect, test } from '@jest/globals';
import type { DrbdState } from '@site-recovery/arbitration';
import { Pacing } from './pacing.ts';
import { SyncWatch } from './sync-watch.ts';

const problem = { reason: 'CommandFailed', message: 'It failed.' };

function failRepeatedly(step: string, times: number) {
  const pacing = new Pacing();
  let now = 0;
  for (let count = 0; count < times; count++) {
    now = count === 0 ? 0 : pacing.nextTryAt([step]);
    pacing.failed(step, problem, now);
  }
  return { rest: pacing.nextTryAt([step]) - now, reported: pacing.problemOf([step], now) };
}

test('a step that keeps failing is tried less often, and is reported only once it has lasted', () => {
  expect(failRepeatedly('attach 0', 2)).toEqual({ rest: 200, reported: undefined });
  expect(failRepeatedly('attach 0', 20)).toEqual({ rest: 10_000, reported: problem });
});

test('a demotion that waits for its VM stays prompt, and is no problem for a minute', () => {
  expect(failRepeatedly('demote', 100)).toEqual({ rest: 400, reported: undefined });
  expect(failRepeatedly('demote', 200).reported).toEqual(problem);
});

test('a sync is stalled once it has stood still, however slowly it went before', () => {
  const syncing = (outOfSyncBytes: number, replication = 'SyncSource') =>
    ({ volumes: [{ replication, outOfSyncBytes }] }) as DrbdState;
  const watch = new SyncWatch();
  expect(watch.problemOf(syncing(900), 0)).toBeUndefined();
  expect(watch.problemOf(syncing(899), 60_000)).toBeUndefined();
  expect(watch.problemOf(syncing(899), 74_000)).toBeUndefined();
  expect(watch.problemOf(syncing(899), 75_000)?.reason).toBe('SyncStalled');
  expect(watch.problemOf(syncing(899, 'Off'), 76_000)).toBeUndefined();
});
