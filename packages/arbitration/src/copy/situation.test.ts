import { specify } from '../cases.fixture.ts';
import { AT_REST, disk, memory, SEED } from './facts.fixture.ts';
import { situationOf } from './situation.ts';

specify("a disk's data has yet to be made known to DRBD", AT_REST, (facts) => situationOf(facts).seeds.length > 0, {
  given: SEED,
  gives: true,
  evenIf: { 'it is not attached': disk('Diskless') },
  unless: {
    'it has just been promoted': disk('UpToDate'),
    'it is served': memory({ serving: [0, 1] }),
    'it has been whole': memory({ whole: [0, 1] }),
  },
});
