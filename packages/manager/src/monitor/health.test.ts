import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { groupStatusOf, writeDueAt } from './group-status.ts';
import { judge, type ReplicationFacts } from './health.ts';

const copy = (replication: string, outOfSyncBytes = 0): any => ({
  report: {
    inSync: replication === 'Established',
    volumes: [
      { replication, outOfSyncBytes },
      { replication, outOfSyncBytes },
    ],
  },
});
const SILENT = { silence: { reason: 'AgentSilent', message: '' } };
const STALE = { inSync: false, isGranted: true, problem: { reason: 'ReplicaStale', message: '' } };
const request = { phase: 'Protected', wasProtected: true, isDeleted: false } as const;
const WELL: ReplicationFacts = {
  request,
  copies: [copy('Established'), copy('Established')],
  inSync: true,
  isGranted: false,
};

test.each<[string, Partial<ReplicationFacts>, string, boolean | undefined]>([
  ['in sync', {}, 'Healthy', true],
  [
    'in its first sync',
    { request: { ...request, phase: 'Syncing', wasProtected: false }, copies: [copy('SyncSource'), {}], inSync: false },
    'Syncing',
    undefined,
  ],
  ['cut off from its replica', { ...STALE, copies: [copy('Off'), copy('Off')] }, 'Degraded', false],
  ['catching up', { ...STALE, copies: [copy('SyncSource'), copy('SyncTarget')] }, 'Syncing', false],
  [
    'in a stalled sync',
    { ...STALE, problem: { reason: 'SyncStalled', message: '' }, copies: [copy('SyncSource'), copy('SyncTarget')] },
    'Degraded',
    false,
  ],
  ['in sync but not yet confirmed', STALE, 'Syncing', undefined],
  ['in sync as far as its one live agent says', { copies: [copy('Established'), SILENT] }, 'Unknown', undefined],
  ['alone as its one live agent says', { copies: [copy('Off'), SILENT] }, 'Unknown', false],
  ['granted, and not heard from', { ...STALE, copies: [SILENT, SILENT] }, 'Unknown', false],
  ['being unprotected', { request: { ...request, isDeleted: true } }, 'Degraded', false],
  ['not protected', { request: undefined, copies: [{}, {}] }, 'Degraded', undefined],
])('a VM that is %s', (_what, changes, state, redundant) => {
  expect(judge({ ...WELL, ...changes })).toMatchObject({ state, redundant });
});

test('a VM is Healthy only if both agents are heard and in sync, and is never both Healthy and without redundancy', () => {
  const copies = fc.constantFrom(copy('Established'), copy('Established'), copy('Off'), copy('SyncTarget'), SILENT, {});
  const facts = fc.record({
    request: fc.record({
      phase: fc.constantFrom('Syncing', 'Protected', 'Failed'),
      wasProtected: fc.boolean(),
      isDeleted: fc.constant(false),
    }),
    copies: fc.tuple(copies, copies),
    inSync: fc.boolean(),
    isGranted: fc.boolean(),
    problem: fc.constantFrom(undefined, STALE.problem, { reason: 'Frozen', message: '' }),
  });
  const property = fc.property(facts, (given: any) => {
    const { state, redundant } = judge(given);
    expect(state === 'Unknown').toBe(given.copies.includes(SILENT));
    expect(redundant === true).toBe(state === 'Healthy');
    if (state === 'Healthy')
      expect([given.inSync, ...given.copies.map(({ report }: any) => report?.inSync)]).toEqual([true, true, true]);
  });
  fc.assert(property, { seed: 6, numRuns: 500 });
});

const members = (count: number, last: Partial<ReplicationFacts> = {}) =>
  Array.from({ length: count }, (_, index) => ({
    name: `vm${index}`,
    namespace: 'shop',
    ...judge(index === count - 1 ? { ...WELL, ...last } : WELL),
  }));
const behind = (bytes: number) => ({ ...STALE, copies: [copy('SyncSource', bytes), copy('SyncTarget', 1)] });

test('a group has the health of its worst member, and names it', () => {
  expect(groupStatusOf(members(3, behind(100)), {}, 1, 0)).toMatchObject({
    ...{ health: 'Syncing', healthy: '2/3', bytesBehind: 200 },
    conditions: [{ status: 'False', reason: 'Resyncing', message: 'shop/vm2: the replica is catching up' }],
  });
});

test('an idle group of 1,000 is never written, a change of state is written at once, and figures wait for the interval', () => {
  const stored = (last = {}) => JSON.parse(JSON.stringify(groupStatusOf(members(1000, last), {}, 1, 1000)));
  const dueAt = (before: any, last = {}) =>
    writeDueAt(before, groupStatusOf(members(1000, last), before, 1, 5000), 10_000);
  expect(dueAt(stored())).toBeUndefined();
  expect(dueAt(stored(), behind(9))).toBe(0);
  expect(dueAt(stored(behind(9)), behind(5))).toBe(11_000);
});
