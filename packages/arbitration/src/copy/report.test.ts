import { changed, specify } from '../cases.fixture.ts';
import {
  ALONE,
  APART,
  AT_REST,
  backings,
  DELETING,
  disk,
  DOWN,
  DRAINING,
  drbd,
  ENDPOINTS,
  GRANTED,
  memory,
  NO_DISKS,
  NO_RECORD,
  NOT_ACTIVE,
  ONE_DEVICE,
  OTHER_SECTORS,
  peer,
  record,
  REPLICA,
  SIZE,
  UNCONFIRMED,
  UNPROMOTED,
} from './facts.fixture.ts';
import { nextStep } from './decide.ts';
import { reportOf } from './report.ts';

const whole = { disk: 'UpToDate', peerDisk: 'UpToDate', replication: 'Established', outOfSyncBytes: 0 };
const volumes = [0, 1].map((number) => ({ number, ...whole, sizeBytes: SIZE, backingBytes: SIZE }));
const having = (fields) => expect.objectContaining(fields);

specify('a report', AT_REST, reportOf, {
  gives: {
    ...{
      placement: 'here',
      address: ENDPOINTS.own.address,
      role: 'Primary',
      connection: 'Connected',
      writable: true,
      inSync: true,
    },
    ...{ seq: 5, epoch: 2, surrendered: 3, confirmed: true, offer: 'own-3', echo: 'peer-1' },
    ...{ promotedEpoch: 2, demotedEpoch: 1, syncedEpoch: 1, wholeVolumes: [0, 1], volumes },
  },
  evenIf: {
    'its disks were found in another order': { backings: () => new Map([1, 0].map((number) => [number, SIZE])) },
  },
  but: {
    'it is frozen': [
      APART,
      drbd({ frozen: true, connection: 'Timeout' }),
      having({ connection: 'Connecting', frozen: true, wantsGrant: true, inSync: undefined }),
    ],
    'it is unconfirmed': [UNCONFIRMED, having({ confirmed: undefined })],
    'it is apart': [ALONE, having({ connection: 'StandAlone' })],
    'it is Primary, and not active': [NOT_ACTIVE, having({ writable: undefined })],
    'a volume is not served': [memory({ serving: [0] }), having({ writable: undefined })],
    'it has no disk': [NO_DISKS, having({ writable: undefined })],
    'it has diverged': [
      REPLICA,
      peer(undefined),
      memory({ mayBeAhead: true, strandedEpoch: 1, diskFailed: true }),
      having({ diverged: true, mayBeAhead: true, strandedEpoch: 1, diskFailed: true }),
    ],
    'a loss was accepted while it had no disk': [
      REPLICA,
      NO_DISKS,
      memory({ syncedEpoch: 1 }),
      record({ dataLossAccepted: true }),
      having({ diverged: undefined }),
    ],
    'it is released': [
      DOWN,
      DRAINING,
      memory({ held: [], whole: [], offered: false }),
      having({ released: true, role: undefined, connection: undefined, wholeVolumes: undefined, offer: undefined }),
    ],
    'it has no record': [NO_RECORD, having({ seq: undefined, epoch: undefined })],
    'only its links are left': [DOWN, backings(), having({ volumes: [{ number: 0 }, { number: 1 }] })],
    'its sectors are known': [
      { sectorSizes: () => new Map([[1, 512]]) },
      having({ volumes: [volumes[0], { ...volumes[1], sectorBytes: 512 }] }),
    ],
  },
});

const UNFIT = [UNPROMOTED, UNCONFIRMED, APART];
specify("a report's problem", AT_REST, (facts) => reportOf(facts).problem?.reason, {
  gives: undefined,
  evenIf: {
    "a replica's disk once failed": [REPLICA, memory({ diskFailed: true })],
    'it is unfit, but in sync': [UNPROMOTED, UNCONFIRMED],
    'it is unfit, and has yet to attach': [...UNFIT, disk('Diskless')],
    'it is unfit, and down': [...UNFIT, DOWN],
    'it is an unconfirmed replica': [...UNFIT, NOT_ACTIVE],
    'it is fit, and apart': [UNPROMOTED, APART],
    'a disk has not been found': backings(SIZE),
  },
  but: {
    'a disk has failed': [memory({ diskFailed: true }), 'DiskFailed'],
    'it is being deleted, and is not current': [...UNFIT, DELETING, 'CopyNotCurrent'],
    'it is unfit': [...UNFIT, 'CannotPromote'],
    'its sectors differ': [REPLICA, ...OTHER_SECTORS, 'SectorSizeMismatch'],
    'a disk is too small': [backings(SIZE, SIZE - 1), 'BackingTooSmall'],
  },
});

test('a problem names the state of each disk', () => {
  const { problem } = reportOf(changed(AT_REST, memory({ diskFailed: true }), ONE_DEVICE));
  expect(problem.message).toContain('(disk0 is UpToDate, disk1 is Diskless)');
});

test('a failed disk offers a failover with no loss only while no grant is outstanding', () => {
  const failed = changed(AT_REST, memory({ diskFailed: true }));
  expect(reportOf(failed).problem.message).toMatch(/or fail over with mode unplanned\.$/);
  expect(reportOf(changed(failed, GRANTED)).problem.message).toMatch(/A failover needs acceptDataLoss\.$/);
});

test('a note comes before any command, and a step that has just failed is passed over', () => {
  const facts = changed(AT_REST, GRANTED, APART, drbd({ frozen: true }), { spec: { maxSyncRate: 9 } });
  expect(nextStep(AT_REST, () => false)).toBeUndefined();
  expect(nextStep(facts, () => false)).toEqual({ name: 'grantInUse', before: { mayBeAhead: true }, operations: [] });
  const noted = changed(facts, memory({ mayBeAhead: true }));
  expect(
    [[], ['resume'], ['resume', 'tune']].map((resting) => nextStep(noted, (name) => resting.includes(name))?.name),
  ).toEqual(['resume', 'tune', undefined]);
});
