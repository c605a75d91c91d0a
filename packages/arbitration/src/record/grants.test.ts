import { specify } from '../cases.fixture.ts';
import {
  APART,
  AT_REST,
  CONTINUE,
  DRAINING,
  east,
  GONE,
  GRANT,
  GRANTED,
  LOST,
  next,
  NOW,
  RECORD,
  says,
  stored,
  told,
  UNHEARD,
  UNPLACED,
  wanted,
  west,
} from './view.fixture.ts';
import { revisedRecord } from './grants.ts';

const revision = (name, cases) => specify(name, AT_REST, revisedRecord, cases);

revision('a grant on request', {
  given: [east(says({ wantsGrant: true }))],
  gives: next(GRANT),
  unless: {
    'none is asked for': east(says({ wantsGrant: undefined })),
    'the site is silent': east({ live: false }),
    'the wish is old': east(says({ seq: 4 })),
    'it is of another epoch': east(says({ epoch: 1 })),
    'the record is unverified': [stored({ unverified: true }), west(LOST)],
  },
});

revision('a surrender', {
  given: [GRANTED, east(says({ surrendered: 4 }))],
  gives: next({}),
  unless: {
    'it is of another grant': east(says({ surrendered: 3 })),
    'there is no grant': [stored({ grant: 0 }), east(says({ surrendered: 0 }))],
    'there is no report': east(UNPLACED),
  },
});

revision('the grant of Continue', {
  given: [CONTINUE],
  gives: next(GRANT),
  unless: { 'there is one': GRANTED, 'the site is handing over': stored({ handover: 5 }) },
});

const UNBEGUN = [stored({ mode: 'initial' }), east(says({ writable: undefined, promotedEpoch: undefined }))];
revision("a grant for the replica's drain", {
  given: [west(DRAINING)],
  gives: next({ ...GRANT, heldFor: 'west' }),
  evenIf: {
    'one was held for an earlier placement': stored({ heldFor: 'earlier' }),
  },
  but: {
    'the active copy has not begun': [...UNBEGUN, next({ ...GRANT, heldFor: 'west', mode: 'initial' })],
    'it has yet to see the first record': [
      ...UNBEGUN,
      east(says({ epoch: undefined })),
      next({ ...GRANT, heldFor: 'west', mode: 'initial' }),
    ],
  },
  unless: {
    'it is held': stored({ heldFor: 'west' }),
    'the site is handing over': stored({ handover: 5 }),
    'the active site is silent': east({ live: false }),
    'it is not in service': east(says({ writable: undefined, promotedEpoch: undefined })),
    'it has begun, and is not in service': [...UNBEGUN, east(says({ promotedEpoch: 2 }))],
    'its disk has failed': east(says({ diskFailed: true })),
    'the replica is between nodes': west(UNPLACED),
  },
});

revision('the end of a drain', {
  given: [stored({ heldFor: 'west' })],
  gives: next({}),
  evenIf: {
    'the replica is between nodes': west(UNPLACED),
    'a later placement is drained while the active site is silent': [
      west({ placement: { id: 'later', releaseRequested: true } }),
      east({ live: false }),
    ],
  },
  unless: { 'it goes on': west(DRAINING), 'the site does not answer': west(LOST) },
});

revision("the note that the active site's DRBDResource is gone", {
  given: [east(GONE)],
  gives: next({ activeCopyGone: true }),
  evenIf: { 'it is only being deleted': east({ spec: () => AT_REST.copies.cluster1.spec, isDeleting: true }) },
  but: {
    'a new one is there': [
      stored({ activeCopyGone: true }),
      east({ spec: () => AT_REST.copies.cluster1.spec }),
      next(GRANT),
    ],
  },
  unless: {
    'it is made': stored({ activeCopyGone: true }),
    'the site does not answer': east(LOST),
    'it is abandoned': east({ abandoned: true }),
  },
});

const DECISION = { discard: { site: 'cluster2', epoch: 2 } };
revision('a decision is spent once the copies agree', {
  given: [DECISION],
  gives: next({ spentDecision: 'cluster2' }),
  but: {
    'it names its lineage': [{ discard: { lineage: 'own' } }, next({ spentDecision: 'cluster2 own' })],
    'the user has taken it away': [{ discard: undefined }, stored({ spentDecision: 'cluster2' }), next({})],
    'the user has given another': [west(APART), stored({ spentDecision: 'cluster1' }), next({})],
  },
  unless: {
    'it is spent': stored({ spentDecision: 'cluster2' }),
    'it is spent, and they have parted since': [stored({ spentDecision: 'cluster2' }), west(APART)],
    'it is for another epoch': { discard: { epoch: 1 } },
    'it is for another lineage': { discard: { lineage: 'other' } },
    'the replica is silent': west({ live: false }),
    'they are apart': west(APART),
    'its report is of another epoch': west(says({ epoch: 1 })),
    'it has not synced in this epoch': west(says({ syncedEpoch: 1 })),
    'it may be ahead': west(says({ mayBeAhead: true })),
    'its cluster cannot be named just now': [
      { discard: undefined, isDiscardUnresolved: true },
      stored({ spentDecision: 'cluster2' }),
    ],
  },
});

const NO_MIRRORS = [stored(undefined), east(told(undefined)), west(told(undefined))];
const FIRST = {
  seq: 1,
  epoch: 1,
  active: 'cluster2',
  grant: 1,
  mode: 'initial',
  requestUid: 'uid',
  lineage: 'uid',
  staleSince: NOW,
};
revision('the first record', {
  given: [...NO_MIRRORS, west(wanted({ seed: true }))],
  gives: FIRST,
  evenIf: {
    'the other site has no copy yet': east(GONE),
    'the other site is abandoned': east({ ...LOST, abandoned: true }),
    "the request has another's record": { stored: () => ({ ...RECORD, requestUid: 'other' }) },
  },
  unless: { 'no site has a seed': west(wanted({ seed: undefined })), 'a site does not answer': east(LOST) },
});

const RECOVERED = next({ unverified: true });
revision('a lost record is taken from the mirrors', {
  given: [stored(undefined)],
  gives: RECOVERED,
  evenIf: {
    'one is older': east(told({ seq: 3, epoch: 1, active: 'cluster2' })),
    'one site is lost': east(UNHEARD),
    'they are of another request': [east(told({ requestUid: 'old' })), west(told({ requestUid: 'old' }))],
    'they hold a removal': [east(told({ removal: { seq: 5 } })), west(UNHEARD)],
    'an earlier epoch had an emergency': east(told({ epoch: 1, seq: 3, emergency: { action: 'resume', at: 'b' } })),
  },
  but: {
    'an older epoch has a higher seq': [east(told({ epoch: 1, seq: 9 })), { ...RECOVERED, seq: 10 }],
    'the request has a decision for that epoch': [DECISION, { ...RECOVERED, spentDecision: 'cluster2' }],
    'that decision is being applied': [DECISION, west({ spec: { discardEpoch: 2 } }), RECOVERED],
    'it is being applied on a site that is lost': [
      DECISION,
      west(UNHEARD),
      { ...RECOVERED, spentDecision: 'cluster2' },
    ],
  },
});

const emergency = (at) => ({ emergency: { action: 'resume', at } });
revision('a mirror that is ahead is adopted', {
  given: [east(told({ seq: 6, grant: 6, ...emergency('b') }))],
  gives: next({ seq: 7, grant: 6, ...emergency('b') }),
  evenIf: {
    'the record knows of an earlier emergency': stored(emergency('a')),
    'the request has a decision, which is no earlier than this epoch': DECISION,
  },
  but: {
    'no emergency explains it': [east(told({ emergency: undefined })), next({ seq: 7, grant: 6, unverified: true })],
    'one explains only one of two': [
      west(told({ seq: 6 })),
      next({ seq: 7, grant: 6, unverified: true, ...emergency('b') }),
    ],
    'the record was unverified': [
      stored({ unverified: true }),
      next({ seq: 7, grant: 6, unverified: true, ...emergency('b') }),
    ],
    'the record has moved on meanwhile': [
      stored({ seq: 8 }),
      next({ seq: 10, grant: 10, staleSince: NOW, ...emergency('b') }),
    ],
    'it has moved on from an earlier emergency': [
      stored({ seq: 8, ...emergency('a') }),
      next({ seq: 10, grant: 10, staleSince: NOW, ...emergency('b') }),
    ],
    'both sites know of the emergency': [
      west(told({ seq: 7, ...emergency('b') })),
      next({ seq: 8, ...emergency('b') }),
    ],
  },
  unless: {
    'the record knows of it': stored({ seq: 8, ...emergency('b') }),
    'the emergency is of an earlier epoch': east(told({ epoch: 1 })),
    'its site is abandoned': east({ abandoned: true }),
  },
});

revision("a takeover overrules an earlier request's mirror", {
  given: [west(told({ requestUid: 'old', epoch: 4, seq: 20, active: 'cluster2' }))],
  gives: next({ seq: 22, grant: 22, epoch: 5, mode: 'unplanned', dataLossAccepted: true, staleSince: NOW }),
  but: {
    'both have used one seq': [
      west(told({ epoch: 2, seq: 5 })),
      next({ seq: 7, grant: 7, epoch: 3, mode: 'unplanned', dataLossAccepted: true, staleSince: NOW }),
    ],
    'the record is unverified': [
      stored({ unverified: true }),
      next({ seq: 21, epoch: 4, active: 'cluster2', unverified: true }),
    ],
  },
  unless: { 'its epoch is older': west(told({ epoch: 1 })), 'its seq is older': west(told({ epoch: 2, seq: 4 })) },
});

revision('a recovered record is trusted', {
  given: [stored({ unverified: true })],
  gives: next({}),
  evenIf: {
    'the replica has no DRBDResource': west(GONE),
    'the active site is abandoned': east({ ...UNHEARD, abandoned: true }),
  },
  but: {
    'the active site has none': [east(GONE), next({ activeCopyGone: true })],
    'its own is being deleted': [east({ isDeleting: true }), next({ activeCopyGone: true })],
    'it had none for a time': [stored({ activeCopyGone: true }), next({ activeCopyGone: true })],
  },
  unless: {
    'a site does not answer': west(LOST),
    'a mirror is older': west(told({ seq: 4 })),
    'a site has no mirror yet': west(told(undefined)),
  },
});
