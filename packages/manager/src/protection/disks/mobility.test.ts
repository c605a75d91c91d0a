import { MIB, protectedFacts } from '../facts.fixture.ts';
import { migratability, mobilityOf } from './mobility.ts';

const STATE = {
  number: 1,
  disk: 'state',
  backingClaim: 'db-state',
  persistentState: true,
  attach: true,
  sizeBytes: 64 * MIB,
  slotBytes: 64 * MIB,
};

/** Protected by a release that knew no mobility, on a ReadWriteMany claim. */
function released(): any {
  const facts: any = protectedFacts();
  facts.active.claims[0].spec.accessModes = ['ReadWriteMany'];
  for (const { resource } of [facts.active, facts.replica])
    resource.spec.mobility = resource.status.mobility = undefined;
  return facts;
}

function verdict(facts) {
  const { vm, resource } = facts.active;
  resource.spec.mobility = mobilityOf(facts, vm, resource.spec.volumes);
  const pending = migratability(facts, vm).reason;
  resource.status.mobility = resource.spec.mobility;
  return [resource.spec.mobility, pending, migratability(facts, vm).reason];
}

test.each([
  ['nothing is in the way', () => undefined, ['Migratable', 'RestartPending', 'LiveMigratable']],
  [
    'a claim is not shared',
    ({ active }) => (active.claims[0].spec.accessModes = []),
    ['AnyNode', 'RestartPending', 'DiskNotShared'],
  ],
  [
    'the TPM state has one slot',
    ({ active }) => active.resource.spec.volumes.push(STATE),
    ['AnyNode', 'RestartPending', 'StateTooSmall'],
  ],
  [
    'a node of the other site lacks a module',
    ({ replica }) => (replica.obstacleToSharing = 'no'),
    [undefined, 'NodeUnsupported', 'NodeUnsupported'],
  ],
])('when %s', (_when, change, expected) => {
  const facts = released();
  change(facts);
  expect(verdict(facts)).toEqual(expected);
});

test('a VM never loses the mobility that either site has given it', () => {
  const facts = released();
  facts.replica.resource.spec.mobility = 'Migratable';
  facts.active.obstacleToSharing = 'no';
  expect(verdict(facts)[0]).toBe('Migratable');
});
