import { changed, specify } from '../cases.fixture.ts';
import {
  APART,
  AT_REST,
  DRAINING,
  east,
  GONE,
  LOST,
  next,
  RECORD,
  says,
  stored,
  told,
  UNHEARD,
  UNPLACED,
  wanted,
  west,
} from './view.fixture.ts';
import { mirrorCanWait, nextMirror } from './mirror.ts';

const volumes = [0, 1].map((number) => ({ number, sizeBytes: 8, backingBytes: 9 }));
const PEER = { address: 'east.example', port: 7000, volumes };
const mirror = (more = {}, peer = {}) => ({ record: RECORD, peer: { ...PEER, ...peer }, ...more });
const KNOWS_PEER = west({ spec: { peer: PEER } });
const OLD_PEER = { address: 'old.example', port: 1 };
const KNOWS_OLD_PEER = west({ spec: { peer: OLD_PEER } });
const decision = (site, epoch = 2) => ({ discard: { site, epoch } });
const toWest = (view) => nextMirror(view, 'cluster2');

specify('what the replica is told', AT_REST, toWest, {
  gives: mirror(),
  evenIf: {
    'it has no mirror yet': [KNOWS_PEER, west(told(undefined))],
    'it has an old grant': [KNOWS_PEER, west(told({ seq: 4, grant: 4 }))],
    'the active site does not answer': east(LOST),
    'a decision names the active site': decision('cluster1'),
    'a decision is for another epoch': decision('cluster2', 1),
    'the peer still has a disk that has left its spec': east({ spec: { volumes: [] } }),
    'only its report is known': east({ reachable: false, spec: undefined }),
    'the peer has yet to report a seq': east(says({ seq: undefined })),
  },
  but: {
    'the peer has things to say': [
      east(
        says({
          offer: 'a',
          echo: 'b',
          strandedEpoch: 1,
          volumes: { 0: { sizeBytes: undefined }, 1: { sectorBytes: 512 } },
        }),
      ),
      mirror({}, { offer: 'a', echo: 'b', strandedEpoch: 1, volumes: [{ ...volumes[1], sectorBytes: 512 }] }),
    ],
    'the peer has room, and has yet to be told to use it': [
      east(wanted({ sizeBytes: 8 })),
      mirror({}, { volumes: [volumes[0], { ...volumes[1], backingBytes: 8 }] }),
    ],
    'it is apart': [west(APART), east(says({ demotedEpoch: 1 })), mirror({}, { promotedEpoch: 2, demotedEpoch: 1 })],
    'it is between nodes': [west(UNPLACED), mirror({}, { promotedEpoch: 2 })],
    'the failover was unplanned': [
      stored({ mode: 'unplanned' }),
      mirror({ record: { ...RECORD, mode: 'unplanned' } }, { promotedEpoch: 2 }),
    ],
    'it was told an epoch before': [west({ spec: { peer: { promotedEpoch: 1 } } }), mirror({}, { promotedEpoch: 1 })],
    'the peer is abandoned': [KNOWS_PEER, east({ abandoned: true }), { record: RECORD }],
    'the peer is gone': [KNOWS_PEER, east(GONE), { record: RECORD }],
    'the user has given up its writes': [KNOWS_PEER, decision('cluster2'), mirror({ discardEpoch: 2 })],
    'the record is unverified': [
      KNOWS_PEER,
      stored({ seq: 6, unverified: true }),
      west(told({ unverified: true })),
      mirror({ record: next({ unverified: true }) }),
    ],
  },
  unless: {
    'it knows all that': KNOWS_PEER,
    'only a handover is new': [KNOWS_PEER, stored({ seq: 6, handover: 6 })],
    'there is no record': stored(undefined),
    'it has no DRBDResource': west(GONE),
    'it is abandoned': west({ abandoned: true }),
    'its mirror is ahead': west(told({ seq: 6 })),
    'the peer has never been heard': [KNOWS_OLD_PEER, east(UNHEARD)],
    'the peer has no node': [KNOWS_OLD_PEER, east({ placement: undefined })],
    'the peer has no report': [KNOWS_OLD_PEER, east({ report: undefined })],
    "the peer's report is of a later record": [KNOWS_OLD_PEER, east(says({ seq: 6 }))],
    'the decision is spent': [
      KNOWS_PEER,
      decision('cluster2'),
      stored({ spentDecision: 'cluster2' }),
      west(told({ spentDecision: 'cluster2' })),
    ],
  },
});

test('the active site is told of a handover, and is never told to discard', () => {
  const view = changed(AT_REST, east({ spec: { peer: { ...PEER, address: 'west.example' } } }), decision('cluster1'));
  expect(nextMirror(view, 'cluster1')).toBeUndefined();
  expect(nextMirror(changed(view, stored({ seq: 6, handover: 6 })), 'cluster1').record.handover).toBe(6);
});

specify('a drained replica is let go', AT_REST, (view) => toWest(view)?.release, {
  given: [west(DRAINING), stored({ heldFor: 'west' })],
  gives: 'west',
  evenIf: {
    'the grant has gone since': [stored({ heldFor: undefined }), west({ spec: { release: 'west' } })],
    'there is no grant, and it has attached nothing': [
      stored({ heldFor: undefined }),
      west({ spec: { volumes: [{ attach: false }] } }),
    ],
    'there is no grant, and no active copy': [stored({ heldFor: undefined }), east(GONE)],
  },
  unless: {
    'it is not drained': west({ placement: { releaseRequested: undefined } }),
    'no grant is held for it': [stored({ heldFor: 'earlier' }), west(wanted({ attach: false }))],
    'there is no grant, and the active site is unheard': [stored({ heldFor: undefined }), east(UNHEARD)],
  },
});

specify('a drained active copy is let go', AT_REST, (view) => nextMirror(view, 'cluster1')?.release, {
  given: [east(DRAINING)],
  gives: 'east',
  evenIf: { 'it has not begun': [stored({ mode: 'initial' }), east(says({ promotedEpoch: undefined }))] },
  unless: {
    'it has yet to be promoted': east(says({ promotedEpoch: 1 })),
    'it has no report': east({ report: undefined }),
  },
});

specify('a copy may follow its VM', AT_REST, (view) => nextMirror(view, 'cluster1')?.releaseTo, {
  given: [east({ placement: { successor: 'b' } })],
  gives: 'b',
  unless: {
    'the successor is withdrawn': east({ placement: { successor: undefined }, spec: { releaseTo: 'b' } }),
    'it is between nodes': east({ placement: undefined }),
  },
});

const canWait = (site) => (view) => mirrorCanWait(view, site, nextMirror(view, site));
specify("the replica's mirror can wait", AT_REST, canWait('cluster2'), {
  given: [east(APART), stored({ seq: 6, grant: 6 })],
  gives: true,
  evenIf: { 'the peer is between nodes': east(UNPLACED) },
  unless: {
    'the copies are in sync': east(says({ inSync: true })),
    'the epoch is new': stored({ epoch: 3 }),
    'it has none yet': west(told(undefined)),
    'it lets the copy go': [west(DRAINING), stored({ heldFor: 'west' })],
  },
});
specify("the active site's can wait", AT_REST, canWait('cluster1'), {
  given: [east(APART)],
  gives: true,
  unless: { 'the record is new': stored({ seq: 6 }), 'it has none yet': east(told(undefined)) },
});
