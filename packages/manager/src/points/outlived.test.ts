import { expect, test } from '@jest/globals';
import { disksLeftBehind, hasCaughtUp, hasOutlastedClaims } from './outlived.ts';

const [BEFORE, TAKEN, AFTER] = ['09', '10', '11'].map((second) => `2026-03-01T00:00:${second}Z`);
const entry: any = { secret: { creationTimestamp: TAKEN }, disks: [{ claim: 'a' }, { claim: 'b' }] };
/** `disks` has the state of each claim that the copy holds. */
const copy = (creationTimestamp, replica, disks: object = { a: 'UpToDate', b: 'UpToDate' }): any => ({
  metadata: { creationTimestamp },
  spec: { volumes: Object.keys(disks).map((backingClaim, number) => ({ backingClaim, number })) },
  status: {
    placement: { id: 'here' },
    replica: { placement: 'here', volumes: Object.values(disks).map((disk, number) => ({ disk, number })), ...replica },
  },
});
const claim = (creationTimestamp, deletionTimestamp?): any => ({ metadata: { creationTimestamp, deletionTimestamp } });

test.each([
  ['is in sync', copy(BEFORE, { inSync: true }), true],
  ['has been promoted', copy(TAKEN, { writable: true }), true],
  ['is still behind', copy(BEFORE, {}), false],
  ['is in sync with one disk left out', copy(BEFORE, { inSync: true }, { a: 'UpToDate', b: 'Diskless' }), false],
  ['has lost one disk, and is in sync', copy(BEFORE, { inSync: true }, { a: 'UpToDate' }), true],
  ['is gone', undefined, false],
  ['has been replaced, by a recovery or by protecting again', copy(AFTER, { writable: true, inSync: true }), false],
])('whether a copy that %s has caught up with its point', (_state, resource, expected) => {
  expect(hasCaughtUp(entry, resource)).toBe(expected);
});

test.each([
  ['has both', copy(BEFORE, {}), []],
  ['has lost one', copy(BEFORE, { inSync: true }, { a: 'UpToDate' }), ['b']],
  ['is being deleted', { ...copy(BEFORE, {}), metadata: claim(BEFORE, AFTER).metadata }, ['a', 'b']],
  ['is gone', undefined, ['a', 'b']],
  ['has been replaced', copy(AFTER, {}), ['a', 'b']],
])('the disks that are left behind by a copy that %s', (_state, resource, expected) => {
  expect(disksLeftBehind(entry, resource).map((disk) => disk.claim)).toEqual(expected);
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
