import { expect, test } from '@jest/globals';
import { hasCaughtUp, hasOutlastedClaims } from './outlived.ts';

const [BEFORE, TAKEN, AFTER] = ['09', '10', '11'].map((second) => `2026-03-01T00:00:${second}Z`);
const entry: any = { secret: { creationTimestamp: TAKEN } };
const copy = (creationTimestamp, replica): any => ({
  metadata: { creationTimestamp },
  spec: {},
  status: { placement: { id: 'here' }, replica: { placement: 'here', ...replica } },
});
const claim = (creationTimestamp, deletionTimestamp?): any => ({ metadata: { creationTimestamp, deletionTimestamp } });

test.each([
  ['is in sync', copy(BEFORE, { inSync: true }), true],
  ['has been promoted', copy(TAKEN, { writable: true }), true],
  ['is still behind', copy(BEFORE, {}), false],
  ['is gone', undefined, false],
  ['has been replaced, by a recovery or by protecting again', copy(AFTER, { writable: true, inSync: true }), false],
])('whether a copy that %s has caught up with its point', (_state, resource, expected) => {
  expect(hasCaughtUp(entry, resource)).toBe(expected);
});

test.each([
  ['are gone', [undefined, undefined], true],
  ['are being deleted', [claim(BEFORE, AFTER)], true],
  ['have been made anew', [claim(AFTER)], true],
  ['are gone but for the second', [undefined, claim(BEFORE)], false],
  ['date from the same second', [claim(TAKEN)], false],
])('whether a point has outlasted claims that %s', (_state, claims, expected) => {
  expect(hasOutlastedClaims(entry, claims)).toBe(expected);
});
