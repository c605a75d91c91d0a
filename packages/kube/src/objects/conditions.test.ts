import { isConditionTrue, setCondition } from './conditions.ts';

const [monday, tuesday] = [new Date('2026-01-05T10:00:00.250Z'), new Date('2026-01-06T10:00:00Z')];
const waiting = setCondition(undefined, { type: 'Ready', status: false, reason: 'Waiting' }, monday);

test('a new reason alone keeps the transition time', () => {
  expect(setCondition(waiting, { type: 'Ready', status: 'False', reason: 'Syncing', message: '40%' }, tuesday)).toEqual(
    [{ type: 'Ready', status: 'False', reason: 'Syncing', message: '40%', lastTransitionTime: '2026-01-05T10:00:00Z' }],
  );
});

test('a new status moves the transition time, in place and without touching the input', () => {
  const both = setCondition(waiting, { type: 'Degraded', status: false, reason: 'Fine' }, monday);
  const ready = setCondition(both, { type: 'Ready', status: true, reason: 'Done' }, tuesday);
  expect(ready.map((condition) => condition.lastTransitionTime)).toEqual([
    '2026-01-06T10:00:00Z',
    '2026-01-05T10:00:00Z',
  ]);
  expect([isConditionTrue(both, 'Ready'), isConditionTrue(ready, 'Ready')]).toEqual([false, true]);
});
