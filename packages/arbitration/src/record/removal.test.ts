import { specify } from '../cases.fixture.ts';
import {
  AT_REST,
  disk,
  east,
  GONE,
  GRANTED,
  LOST,
  next,
  ONE_DISK,
  says,
  stored,
  told,
  UNHEARD,
  UNPLACED,
  wanted,
  west,
} from './view.fixture.ts';
import { answerRemoval, askRemoval } from './removal.ts';
import { uniqueWrites } from './unique-writes.ts';

const CLAIMS = ['root', 'data'];
const ENDING = { claims: CLAIMS, endsProtection: true };
const removal = (change) => stored({ removal: change });
const asked = (more = {}) => next({ removal: { ...ENDING, seq: 6, ...more } });

const EARLIER = [removal({ claims: ['data'], seq: 4, current: ['data'] }), east(ONE_DISK)];
specify('the question about disks that leave', AT_REST, (view) => askRemoval(view, ENDING).next, {
  gives: asked(),
  evenIf: {
    'one about other disks is open': removal({ ...ENDING, claims: ['data'] }),
    'one that does not end the protection is open': removal({ claims: CLAIMS }),
    'an earlier answer is for a disk that is still there': EARLIER[0],
    'its replica has been let go': [...EARLIER, west(ONE_DISK)],
    'its replica has no DRBDResource': [...EARLIER, west(GONE)],
    "the active site's disks are unknown": [...EARLIER, east(UNHEARD)],
  },
  but: {
    'an earlier answer has yet to be acted on': [...EARLIER, asked({ alreadyLeft: ['data'] })],
    "its replica's site does not answer": [...EARLIER, west(UNHEARD), asked({ alreadyLeft: ['data'] })],
    'it has been carried over once': [
      removal({ claims: [], alreadyLeft: ['data'] }),
      east(ONE_DISK),
      asked({ alreadyLeft: ['data'] }),
    ],
  },
  unless: { 'it is open': removal(ENDING), 'there is no record': stored(undefined) },
});

specify('taking the question back', AT_REST, (view) => askRemoval(view, undefined).next, {
  given: [removal(ENDING)],
  gives: next({}),
  unless: { 'none is open': removal(undefined) },
});

const answer = (view) => answerRemoval(view.stored, view);
const answered = (current, more = {}) => next({ removal: { ...ENDING, seq: 5, current, ...more } });
const FAILED = east(says({ diskFailed: true }));
const DETACHED = east(says({ diskFailed: true, volumes: { 1: { disk: 'Diskless' } } }));
const NO_METADATA = [east(disk('Diskless')), east(says({ problem: { reason: 'MetadataLost' } }))];
const HALF_SYNCED = west(disk('Inconsistent'));
const AS_IS = answered([], { asIs: true });
specify('the answer at the end of a protection', AT_REST, answer, {
  given: [removal({ ...ENDING, seq: 5 })],
  gives: answered(CLAIMS),
  evenIf: {
    'a disk is only Consistent': east(disk('Consistent')),
    'a seed is Inconsistent': [east(disk('Inconsistent')), east(wanted({ seed: true }))],
    'the replica is half synced': HALF_SYNCED,
    'the report is of a later record': east(says({ seq: 6 })),
  },
  but: {
    'the active site is abandoned': [east({ ...LOST, abandoned: true }), answered([])],
    'its DRBDResource is gone': [east({ ...GONE, isBeingPlaced: true }), answered([])],
    'it is being deleted': [east({ isDeleting: true }), answered([])],
    'no node can take it': [east(UNPLACED), answered([])],
    'it was not promoted in this epoch': [east(says({ promotedEpoch: 1 })), answered([])],
    'its report is of another epoch': [east(says({ epoch: 1 })), answered([])],
    'DRBD never had one of the disks': [
      east(says({ promotedEpoch: 1 })),
      east(wanted({ attach: false })),
      answered(['data']),
    ],
    'a disk is not reported': [east(says({ volumes: (all) => all.slice(0, 1) })), answered(['root'])],
    'a disk is bad, and the replica is abandoned': [
      east(disk('Outdated')),
      west({ abandoned: true }),
      answered(['root']),
    ],
    'a disk has failed, and the replica is half synced': [DETACHED, HALF_SYNCED, AS_IS],
    'a disk has failed, and the replica is gone': [DETACHED, west(GONE), AS_IS],
    'only the metadata is lost': [...NO_METADATA, AS_IS],
  },
  unless: {
    'nothing is asked': removal(undefined),
    'the report is older than the question': east(says({ seq: 4 })),
    'there is no report': east({ report: undefined }),
    'the agent is silent': east({ live: false }),
    'the site does not answer': east(UNHEARD),
    'the copy has left its node': east(says({ released: true })),
    'it is being placed': east({ ...UNPLACED, isBeingPlaced: true }),
    'a disk has failed': FAILED,
    'a disk has failed, and the replica was half synced before the question': [
      DETACHED,
      HALF_SYNCED,
      west(says({ seq: 4 })),
    ],
    'a disk has failed, and the replica has no report': [DETACHED, west({ report: undefined })],
    'a disk has failed, and the other site is unheard': [DETACHED, west(UNHEARD)],
    'a disk once failed, and the replica is half synced': [FAILED, HALF_SYNCED],
    'a disk has failed, and only another is half synced': [
      DETACHED,
      west(says({ volumes: { 0: { disk: 'Inconsistent' } } })),
    ],
    'two disks have failed, and only one is half synced': [
      DETACHED,
      HALF_SYNCED,
      east(says({ volumes: { 0: { disk: 'Diskless' } } })),
    ],
    'a disk had failed on its last node': [FAILED, east(UNPLACED)],
    ...Object.fromEntries(
      ['Diskless', 'Failed', 'Inconsistent', 'Outdated'].map((state) => [`a disk is ${state}`, east(disk(state))]),
    ),
    'a disk has failed, and the replica is silent': [DETACHED, HALF_SYNCED, west({ live: false })],
    'a disk has failed, and the replica has yet to find its own': [DETACHED, west(says({ volumes: [] }))],
    'a disk has failed, and the replica has yet to attach': [DETACHED, west(disk('Diskless'))],
    'a disk has failed, and the replica lacks only a new one': [
      DETACHED,
      HALF_SYNCED,
      west(says({ wholeVolumes: [0] })),
    ],
    'the metadata is lost after a disk failed': [...NO_METADATA, FAILED],
    'the metadata is lost on a copy that was not promoted': [...NO_METADATA, east(says({ promotedEpoch: 1 }))],
    'a disk is bad for another reason': [...NO_METADATA, east(says({ problem: { reason: 'CommandFailed' } }))],
  },
});

const ONE = { claims: ['data'], seq: 5 };
specify('the answer for one disk', AT_REST, answer, {
  given: [removal(ONE)],
  gives: next({ removal: { ...ONE, current: ['data'] } }),
  but: { 'a disk has failed': [DETACHED, HALF_SYNCED, next({ removal: { ...ONE, current: [] } })] },
});

specify('an answer is asked for again when its disk goes bad', AT_REST, answer, {
  given: [removal({ ...ONE, current: ['data'] }), east(disk('Diskless'))],
  gives: next({ removal: { ...ONE, seq: 6 } }),
  but: {
    'it fails in a copy that is being deleted': [
      FAILED,
      east({ isDeleting: true }),
      next({ removal: { ...ONE, current: [] } }),
    ],
  },
  unless: {
    'it is whole': east(disk('UpToDate')),
    'it was not vouched for': removal({ current: [] }),
    'the agent is silent': east({ live: false }),
    'its agent fell silent after a failure': [FAILED, east({ live: false })],
    'it is only being taken down': east({ isDeleting: true }),
    'it is being deleted with no report': east({ isDeleting: true, lastReport: undefined }),
    'its failure is noted': [FAILED, east({ isDeleting: true }), removal({ current: [] })],
  },
});

specify('an answer is dropped once both sites have let go', AT_REST, answer, {
  given: [removal({ ...ONE, current: ['data'] }), east(ONE_DISK), west(ONE_DISK)],
  gives: next({}),
  evenIf: {
    'the disk that stays is placed': east({ placement: { volumes: [{ number: 0 }] } }),
    'the active copy is between nodes': east(UNPLACED),
    'its DRBDResource is gone': east({ spec: undefined }),
  },
  unless: {
    'the active site has yet to note it on the volume': east({
      placement: { volumes: [{ number: 0 }, { number: 1 }] },
    }),
    'the protection ends': removal({ endsProtection: true }),
    'a site does not answer': west(LOST),
    'a site still has one of the disks': removal({ claims: ['data', 'root'] }),
  },
});

const holders = (view) =>
  uniqueWrites(view).map(({ claim, holders, isBeingAdded }) => `${claim}${isBeingAdded ? '+' : ''}: ${holders.join()}`);
const VOUCHED = removal({ ...ONE, current: ['data'] });
const BOTH = ['root: cluster1,cluster2', 'data: cluster1,cluster2'];
const ADDING = ['root: cluster2', 'data+: cluster1,cluster2'];
specify('only the replica may hold unique writes, until the active site vouches for a disk', AT_REST, holders, {
  gives: ['root: cluster2', 'data: cluster2'],
  evenIf: {
    'the active site has never been heard': east(UNHEARD),
    'the protection is about to end': removal(ENDING),
    "the replica's seed is not cleared yet": [west(wanted({ seed: true })), west(disk('Inconsistent'))],
    'the replica may be ahead': [VOUCHED, west(says({ mayBeAhead: true }))],
    'a loss was accepted, and it has not synced since': [
      VOUCHED,
      stored({ dataLossAccepted: true }),
      west(says({ syncedEpoch: 1 })),
    ],
  },
  but: {
    'it has vouched': [VOUCHED, ['root: cluster2', 'data: ']],
    'it has vouched earlier': [removal({ alreadyLeft: ['data'] }), ['root: cluster2', 'data: ']],
    'the replica has synced since a loss': [VOUCHED, stored({ dataLossAccepted: true }), ['root: cluster2', 'data: ']],
    'it has not synced since a lossless failover': [
      VOUCHED,
      west(says({ syncedEpoch: 1 })),
      ['root: cluster2', 'data: '],
    ],
    'there is no record': [stored(undefined), BOTH],
    'it is unverified': [VOUCHED, stored({ unverified: true }), west(LOST), BOTH],
    'a mirror is ahead': [VOUCHED, east(told({ seq: 6 })), BOTH],
    'a grant is outstanding': [GRANTED, BOTH],
    'the replica is unconfirmed': [west(says({ confirmed: undefined })), BOTH],
    'it is between nodes': [west(UNPLACED), BOTH],
    'it has no DRBDResource': [west(GONE), ['root+: cluster1,cluster2', 'data+: cluster1,cluster2']],
    'one of its disks is not whole': [west(disk('Outdated')), BOTH],
    'one is not reported': [west(says({ volumes: (all) => all.slice(0, 1) })), BOTH],
    'the protection has ended': [removal({ ...ENDING, current: [] }), BOTH],
    'the active DRBDResource is gone': [east(GONE), BOTH],
    'it was seen to be gone': [east(UNHEARD), stored({ activeCopyGone: true }), BOTH],
    'a disk is a seed': [east(wanted({ seed: true })), ADDING],
    'the replica lacks it': [west(ONE_DISK), ADDING],
    'the replica has not attached it': [west(wanted({ attach: false })), west(disk('Diskless')), ADDING],
    'the replica has attached nothing': [
      east(UNHEARD),
      west({ spec: { volumes: { 0: { attach: false }, 1: { attach: false } } } }),
      BOTH,
    ],
  },
});
