import { isOnlyNews, NewsQueue } from './news.ts';

const whole = { number: 0, disk: 'UpToDate', peerDisk: 'UpToDate', replication: 'Established', outOfSyncBytes: 0 };
const alone = { ...whole, peerDisk: 'DUnknown', replication: 'Off' };
const base = { placement: 'here', epoch: 1, seq: 3, confirmed: true };
const replica: any = { ...base, role: 'Secondary', connection: 'Connected', inSync: true, volumes: [whole] };
const cutOff: any = { ...base, role: 'Secondary', connection: 'Connecting', volumes: [alone] };
const frozen = { ...cutOff, role: 'Primary', frozen: true, wantsGrant: true };

test('a lost peer and a thaw are only news', () => {
  expect(isOnlyNews(replica, cutOff)).toBe(true);
  expect(isOnlyNews(frozen, { ...cutOff, role: 'Primary', seq: 4, mayBeAhead: true, confirmed: undefined })).toBe(true);
});

test.each([
  ['a wish for a grant', { ...replica, role: 'Primary' }, frozen],
  ['a promotion', replica, { ...cutOff, role: 'Primary', epoch: 2, promotedEpoch: 2 }],
  ['a failed disk', replica, { ...cutOff, volumes: [{ ...alone, disk: 'Diskless' }] }],
  ['a replica that can no longer take over', replica, { ...cutOff, confirmed: undefined }],
  ["the link's return", frozen, { ...replica, role: 'Primary' }],
  ['the first report', undefined, cutOff],
])('%s never waits', (_what, old, report) => expect(isOnlyNews(old, report)).toBe(false));

test('the first five of a burst go at once, and the rest at its end, without waiting a second time', () => {
  const queue = new NewsQueue();
  const waits = [...'abcdefg'].map((copy) => queue.waitMs(copy, 60, 1000));
  expect(waits).toEqual([0, 0, 0, 0, 0, 6000, 6000]);
  expect([queue.waitMs('g', 60, 6000), queue.waitMs('g', 60, 7000)]).toEqual([1000, 0]);
});

test('no report waits for more than ten seconds', () => {
  const queue = new NewsQueue();
  expect(Math.max(...[...'abcdefg'].map((copy) => queue.waitMs(copy, 1000, 0)))).toBe(10_000);
});
