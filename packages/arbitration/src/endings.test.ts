import { endings } from '@site-recovery/api';
import { specify } from './cases.fixture.ts';
import { endedAsActive, endingOf, isLeftBehind } from './endings.ts';
import { NOW, RECORD } from './record/view.fixture.ts';

const volumeWith = (ending) => ({ annotations: ending && { [endings.key]: endings.write(ending) } });

const ACTIVE = { lineage: 'own', epoch: 2, role: 'Active', at: NOW };
const BEHIND = { ...ACTIVE, mayBeBehind: true };
const FAILED = { status: { replica: { diskFailed: true } } };
const removal = (claims, current) => ({ spec: { record: { removal: { claims, current } } } });

specify(
  'the ending of a volume',
  { spec: { site: 'cluster1', record: RECORD } } as any,
  (copy) => endingOf(copy, 'root', NOW),
  {
    gives: ACTIVE,
    unless: { 'there is no record': { spec: { record: undefined } } },
    evenIf: {
      'it has no report': { status: {} },
      'it was vouched for, and another disk has failed since': [removal(['root'], ['root']), FAILED],
      'another disk was not vouched for': removal(['other'], []),
    },
    but: {
      'it was not vouched for': [removal(['root', 'other'], ['other']), BEHIND],
      'the answer has not reached its site': [removal(['root'], undefined), BEHIND],
      'nobody asked, and a disk has failed': [FAILED, BEHIND],
      'it has written alone': [{ status: { replica: { mayBeAhead: true } } }, { ...ACTIVE, mayBeAhead: true }],
      'it is the replica': [{ spec: { site: 'cluster2' } }, FAILED, { ...ACTIVE, role: 'Replica' }],
    },
  },
);

specify(
  'a volume is the one that the active copy gave back',
  { ending: { lineage: 'own', epoch: 2, role: 'Active' }, record: RECORD },
  ({ ending, record }) => endedAsActive(volumeWith(ending), record),
  {
    gives: true,
    unless: {
      'it is new': { ending: undefined },
      'it was the replica': { ending: { role: 'Replica' } },
      'it is of another lineage': { ending: { lineage: 'other' } },
      'it is of another epoch': { ending: { epoch: 1 } },
      'there is no record': { record: undefined },
      'there is no record, and it has no lineage': { record: undefined, ending: { lineage: undefined } },
    },
  },
);

specify(
  'a failover has left a volume behind',
  { ending: { ...ACTIVE, epoch: 1 } },
  ({ ending }) => isLeftBehind(volumeWith(ending), RECORD),
  {
    gives: true,
    evenIf: { 'it was a replica that had written alone': { ending: { role: 'Replica', mayBeAhead: true } } },
    unless: {
      'it was never protected': { ending: undefined },
      'it was the replica': { ending: { role: 'Replica' } },
      'it is of another lineage': { ending: { lineage: 'other' } },
    },
  },
);
