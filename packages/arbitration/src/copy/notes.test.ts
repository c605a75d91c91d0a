import { specify } from '../cases.fixture.ts';
import {
  ALONE,
  APART,
  AT_REST,
  disk,
  DOWN,
  drbd,
  GRANTED,
  memory,
  NO_DISKS,
  NOT_ACTIVE,
  NOT_YIELDED,
  ONE_DEVICE,
  peer,
  RECONFIRM,
  record,
  REPLICA,
  SECONDARY,
  SEED,
  UNCONFIRMED,
  UNPROMOTED,
  wanted,
} from './facts.fixture.ts';
import { freshMemory } from './memory.ts';
import { NOTES } from './notes.ts';
import { situationOf } from './situation.ts';

const note = (name, cases) => specify(name, AT_REST, (facts) => new Map(NOTES).get(name)(situationOf(facts)), cases);

note('roleWasLost', {
  given: [drbd({ role: 'Secondary' })],
  gives: { serving: [] },
  unless: { 'it is Primary': drbd({ role: 'Primary' }), 'it serves nothing': memory({ serving: [] }) },
});

note('diskFailed', {
  given: [disk('Diskless')],
  gives: { diskFailed: true },
  evenIf: { 'it is Failed': disk('Failed'), 'it is Detaching': disk('Detaching') },
  unless: {
    'that is noted': memory({ diskFailed: true }),
    'it is Secondary': SECONDARY,
    'it is syncing': disk('Inconsistent'),
    'DRBD has no device for it yet': ONE_DEVICE,
    'it is a seed': [...SEED, disk('Diskless')],
  },
});

note('diskRecovered', {
  given: [memory({ diskFailed: true })],
  gives: { diskFailed: false },
  unless: {
    'none failed': memory({ diskFailed: false }),
    'there is no disk': NO_DISKS,
    'one is not whole': disk('Inconsistent'),
    "one's peer is not": disk({ peerDisk: 'Inconsistent' }),
    'one is not replicating': disk({ replication: 'Off' }),
    'one is out of sync': disk({ outOfSyncBytes: 4096 }),
    'one has no device': ONE_DEVICE,
  },
});

note('becameWhole', {
  given: [memory({ whole: [0] })],
  gives: { whole: [0, 1] },
  unless: {
    'that is noted': memory({ whole: [0, 1] }),
    'it is syncing': disk('Inconsistent'),
    'it is not attached': wanted({ attach: false }),
  },
});

note('grantInUse', {
  given: [GRANTED],
  gives: { mayBeAhead: true },
  unless: {
    'it is Secondary': SECONDARY,
    'that is noted': memory({ mayBeAhead: true }),
    'it was surrendered': memory({ surrendered: 5 }),
    'it has lapsed': memory({ lapsed: 5 }),
    "it is the other site's": NOT_ACTIVE,
  },
});

note('promoted', {
  given: [memory({ promotedEpoch: 1 })],
  gives: { promotedEpoch: 2, claimedEpoch: 2 },
  unless: {
    'it is the replica': NOT_ACTIVE,
    'it is Secondary': SECONDARY,
    'that is noted': memory({ promotedEpoch: 2 }),
    'a disk is not whole': disk('Outdated'),
  },
});

note('promotedByHand', {
  given: [REPLICA, drbd({ role: 'Primary' })],
  gives: { ...RECONFIRM, mayBeAhead: true },
  unless: {
    'it is active': record({ active: 'cluster1' }),
    'it is Secondary': SECONDARY,
    'it has yet to step down': memory({ demotedEpoch: 1 }),
    'that is noted': memory({ mayBeAhead: true }),
  },
});

note('demoted', {
  given: [REPLICA, memory({ demotedEpoch: 1 })],
  gives: { demotedEpoch: 2 },
  evenIf: { 'it has diverged, and is apart': [memory({ mayBeAhead: true }), ALONE] },
  unless: {
    'it is active': record({ active: 'cluster1' }),
    'it is Primary': drbd({ role: 'Primary' }),
    'that is noted': memory({ demotedEpoch: 2 }),
    'it has diverged, and listens': [memory({ mayBeAhead: true }), APART],
  },
});

note('foundUnfit', {
  given: [UNPROMOTED, UNCONFIRMED],
  gives: { strandedEpoch: 2 },
  unless: {
    'it has only a seed': [...SEED, memory({ serving: [] }), { spec: { volumes: { 0: { attach: false } } } }],
    'it is fit': memory({ confirmed: true }),
    'that is noted': memory({ strandedEpoch: 2 }),
    'it has been promoted': memory({ promotedEpoch: 2 }),
    'a disk has yet to attach': disk('Diskless'),
    'it is the replica': NOT_ACTIVE,
  },
});

note('offerSpoiled', {
  given: [UNCONFIRMED, { interrupted: true }],
  gives: RECONFIRM,
  evenIf: { 'only the reading shows it': [{ interrupted: false }, APART] },
  unless: {
    'nothing happened': { interrupted: false },
    'there is no offer': memory({ offered: false }),
    'it is confirmed': memory({ confirmed: true }),
  },
});

note('offer', {
  given: [memory({ offered: false })],
  gives: { offered: true },
  unless: {
    'it is made': memory({ offered: true }),
    'the copies are apart': APART,
    'it is frozen': drbd({ frozen: true }),
    'there is no disk': NO_DISKS,
    'DRBD is down': DOWN,
  },
});

note('confirm', {
  given: [UNCONFIRMED],
  gives: { confirmed: true },
  unless: {
    'it is confirmed': memory({ confirmed: true }),
    'the copies are apart': APART,
    'the echo is old': peer({ echo: 'own-2' }),
    'there is no peer': peer(undefined),
    'there is neither offer nor echo': [memory({ offered: false }), peer({ echo: undefined })],
  },
});

note('echo', {
  given: [peer({ offer: 'peer-2' })],
  gives: { echo: 'peer-2' },
  unless: {
    'it is given': memory({ echo: 'peer-2' }),
    'the copies are apart': APART,
    'there is no offer': peer({ offer: undefined }),
    'there is no peer': peer(undefined),
  },
});

note('caughtUp', {
  given: [REPLICA, memory({ syncedEpoch: 1 })],
  gives: { syncedEpoch: 2, mayBeAhead: false },
  evenIf: {
    'it was ahead in this epoch': memory({ syncedEpoch: 2, mayBeAhead: true }),
    'the failover was unplanned': NOT_YIELDED,
    'the target of a planned failover has yet to promote': drbd({ peerRole: 'Secondary' }),
  },
  unless: {
    'it is active': record({ active: 'cluster1' }),
    'it is Primary': drbd({ role: 'Primary' }),
    'a disk is syncing': disk('Inconsistent'),
    'that is noted': memory({ syncedEpoch: 2 }),
    'the reading may be from before a takeover': [NOT_YIELDED, drbd({ peerRole: 'Secondary' })],
    'it has no peer': [peer(undefined), drbd({ peerRole: 'Secondary' })],
    'DRBD is down': DOWN,
  },
});

describe('a fresh memory', () => {
  const blank = { nonce: 'new', counter: 0, offered: false, confirmed: false, resuming: false, serving: [], held: [] };

  test('of a new copy claims nothing, and lets the first grant stand', () => {
    const epochs = { claimedEpoch: 0, promotedEpoch: 0, demotedEpoch: 0, strandedEpoch: 0, syncedEpoch: 0 };
    expect(freshMemory('new', undefined, 7)).toEqual({
      ...blank,
      ...epochs,
      surrendered: 0,
      lapsed: 0,
      mayBeAhead: false,
      diskFailed: false,
      whole: [],
    });
  });

  test('of one that has moved has its history, but no confirmation and no grant', () => {
    const history = {
      surrendered: 6,
      promotedEpoch: 4,
      demotedEpoch: 3,
      strandedEpoch: 2,
      syncedEpoch: 1,
      mayBeAhead: true,
      diskFailed: true,
    };
    const last = { ...history, placement: 'old', confirmed: true, wholeVolumes: [1], volumes: [] };
    expect(freshMemory('new', last, 7)).toEqual({ ...blank, ...history, claimedEpoch: 4, lapsed: 7, whole: [1] });
  });
});
