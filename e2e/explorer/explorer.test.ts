import { expect, test } from '@jest/globals';
import { PRODUCT, WITHOUT, type Decisions } from './decisions.ts';
import { searchAll } from './exhaustive.ts';
import { FAILOVER, FAULTS } from './moves.ts';
import { Random } from './random.ts';
import { runRound } from './round.ts';
import { walk } from './walk.ts';
import { World } from './world.ts';

const QUICK_WALKS = 100;
const LONGEST_SEARCH = 5000;

test.each([9, 8] as const)('the promises hold, and the VM recovers, in a short run of walks on DRBD %d', (major) => {
  const walks = Array.from({ length: QUICK_WALKS }, (_, index) => walk(index + 1, PRODUCT, major));
  expect(walks.flatMap(({ seed, violation }) => (violation ? `seed ${seed}: ${violation}` : []))).toEqual([]);
  // Walks in which nothing happens would keep every promise.
  expect(walks.filter(({ faults, failovers }) => faults > 0 && failovers > 0).length).toBeGreaterThan(QUICK_WALKS / 10);
  expect(walks.filter(({ deletedReplicas }) => deletedReplicas > 0).length).toBeGreaterThan(QUICK_WALKS / 20);
  expect(walks.filter(({ keptReplicas }) => keptReplicas > 0).length).toBeGreaterThan(QUICK_WALKS / 20);
});

test.each([9, 8] as const)('they hold, and no VM restarts without cause, where VMs migrate on DRBD %d', (major) => {
  const walks = Array.from({ length: QUICK_WALKS / 2 }, (_, index) => walk(index + 1, PRODUCT, major, true));
  expect(walks.flatMap(({ seed, violation }) => (violation ? `seed ${seed}: ${violation}` : []))).toEqual([]);
  expect(walks.filter(({ faults, migrations }) => faults > 0 && migrations > 0).length).toBeGreaterThan(
    QUICK_WALKS / 10,
  );
});

test.each([9, 8] as const)('they hold where VMs go back to recovery points on DRBD %d', (major) => {
  const walks = Array.from({ length: QUICK_WALKS }, (_, index) => walk(index + 1, PRODUCT, major, false, true));
  expect(walks.flatMap(({ seed, violation }) => (violation ? `seed ${seed}: ${violation}` : []))).toEqual([]);
  expect(walks.filter(({ recoveries }) => recoveries > 0).length).toBeGreaterThan(QUICK_WALKS / 25);
});

test('a VM whose only disk has failed runs again once a restore has replaced that disk', () => {
  const { violation, trace } = walk(464, PRODUCT, 9, true, true);
  expect(trace).toEqual(expect.arrayContaining(['cluster1 agent: diskFailed', 'cluster1 agent: remove 0']));
  expect(violation).toBeUndefined();
});

test.each([9, 8] as const)('on DRBD %d a VM that wrote alone waits for its failed disk, and loses nothing', (major) => {
  const world = new World(PRODUCT, major, 1, 'Arbitrate');
  const { cluster1 } = world.sites;
  const writesOnceSettled = () => {
    const before = world.writes.acknowledged;
    Array.from({ length: 20 }, () => runRound(world));
    return world.writes.acknowledged > before;
  };
  writesOnceSettled();
  world.cutLink();
  expect(writesOnceSettled()).toBe(true);
  FAULTS.failDiskAndMetadata(world, cluster1, new Random(1));
  world.linkIsUp = true;
  expect(writesOnceSettled()).toBe(false);
  expect(PRODUCT.assess(world.manager.view()).problem?.reason).toBe('DiskFailed');
  const { refusal } = PRODUCT.takeOver(world.manager.view(), { target: 'cluster2', operation: FAILOVER });
  expect(refusal?.reason).toBe('ReplicaStale');
  cluster1.machine.failedDisks.clear();
  expect(writesOnceSettled()).toBe(true);
  expect(PRODUCT.assess(world.manager.view())).toMatchObject({ inSync: true, problem: undefined });
});

test('one seed always gives one walk', () => {
  expect(walk(7, PRODUCT, 9).trace).toEqual(walk(7, PRODUCT, 9).trace);
});

// Each search begins at a seed that is known to show the loss. A change to the moves only makes it longer.
test.each([
  ['refusing-failover-under-a-grant', 9, /^lost/, 167],
  ['waiting-for-a-grant', 8, /^two writers/, 9],
  ['fencing', 9, /^lost/, 385],
  ['killing-the-old-writer', 8, /^two writers/, 13],
  ['marking-writes-in-flight', 9, /^different/, 656],
  ['lapsing-grants', 9, /^lost/, 191],
  ['keeping-diverged-data', 9, /^destroyed/, 107],
  ['asking-before-deleting', 9, /^deleted/, 7],
  ['shutting-out-ended-visits', 9, /^late/, 446],
  ['handing-over', 9, /^restarted/, 12],
  ['parting-before-a-recovery', 9, /^two writers/, 1169],
] as const)('without the rule of %s, a walk on DRBD %d ends in %s', (rule, major, violation, firstSeed) => {
  let seed: number = firstSeed;
  const migrates = rule === 'shutting-out-ended-visits' || rule === 'handing-over';
  const hasPoints = rule === 'parting-before-a-recovery';
  const breaks = (decisions: Decisions) =>
    violation.test(walk(seed, decisions, major, migrates, hasPoints).violation ?? '');
  while (seed < firstSeed + LONGEST_SEARCH && !breaks(WITHOUT[rule])) seed++;
  expect({ withoutIt: breaks(WITHOUT[rule]), withIt: breaks(PRODUCT) }).toEqual({ withoutIt: true, withIt: false });
});

// It takes three faults in one order, which is too rare for a short search.
function failOverAfterCutAtEndOfSync(decisions: Decisions) {
  const world = new World(decisions, 9, 1, 'Arbitrate');
  const { cluster1, cluster2 } = world.sites;
  const settle = () => Array.from({ length: 20 }, () => runRound(world));
  settle();
  cluster1.reachable = false;
  cluster2.machine.powerOff();
  cluster2.restartAgent();
  cluster2.machine.powered = true;
  world.cutsAsSyncEnds = true;
  settle();
  const { next, refusal } = decisions.takeOver(world.manager.view(), { target: 'cluster2', operation: FAILOVER });
  world.manager.swap(next);
  settle();
  return refusal;
}

test('without confirmation, a replica whose sync ended unheard is promoted, and writes are lost', () => {
  expect(() => failOverAfterCutAtEndOfSync(WITHOUT.confirmation)).toThrow(/^lost/);
  expect(failOverAfterCutAtEndOfSync(PRODUCT)?.reason).toBe('ReplicaStale');
});

function divergeUnderAnOldDecision(decisions: Decisions) {
  const world = new World(decisions, 9, 1, 'Arbitrate');
  const { manager, sites } = world;
  const settle = () => Array.from({ length: 20 }, () => runRound(world));
  manager.discard = { site: 'cluster1', epoch: 2 };
  settle();
  world.cutLink();
  settle();
  sites.cluster1.machine.powerOff();
  sites.cluster1.restartAgent();
  manager.swap(
    decisions.takeOver(manager.view(), { target: 'cluster2', operation: FAILOVER, acceptDataLoss: true }).next,
  );
  settle();
  sites.cluster1.machine.powered = world.linkIsUp = true;
  settle();
  return decisions.assess(manager.view()).problem;
}

test('unless it is spent, a decision from an earlier protection discards writes that the user never gave up', () => {
  expect(() => divergeUnderAnOldDecision(WITHOUT['spending-early-decisions'])).toThrow(/^destroyed/);
  expect(divergeUnderAnOldDecision(PRODUCT)?.reason).toBe('Diverged');
});

function answerAfterTheHold(decisions: Decisions) {
  const world = new World(decisions, 9, 1, 'Arbitrate');
  world.addPoints();
  const { cluster1, cluster2 } = world.sites;
  const settle = () => Array.from({ length: 20 }, () => runRound(world));
  settle();
  world.points!.isStalled = true;
  world.cutLink();
  settle();
  const name = cluster2.report!.awaitsPoint!;
  cluster1.holdHasRunOut = cluster2.holdHasRunOut = true;
  settle();
  world.linkIsUp = true;
  for (const site of [cluster2, cluster1, cluster2, cluster1, cluster2, cluster1]) world.runKernel(site, 0);
  world.points!.snapshot(name, cluster2);
  cluster2.writeSpec({ resyncPoint: { name, takenAt: world.manager.now() } });
  cluster2.finishReconcile();
  cluster2.finishReconcile();
  world.check();
  return cluster2.report?.resyncPoint;
}

test('unless it is still asked for, a late snapshot of a half-synced replica passes for a point', () => {
  expect(() => answerAfterTheHold(WITHOUT['vouching-for-a-point'])).toThrow(/^torn/);
  expect(answerAfterTheHold(PRODUCT)).toEqual({ name: expect.stringMatching(/^before-resync/) });
});

test('the exhaustive search finds the write that is lost without a rule, and the moves that lead there', () => {
  const { violation, path } = searchAll(WITHOUT['asking-before-deleting'], 9, { faults: 1, requests: 1 });
  expect(violation).toMatch(/^(deleted|destroyed)/);
  expect(path.join()).toContain('unprotect');
});

test("a guest that migrates back before its copy's node has closed the disks ends up at home", () => {
  const world = new World(PRODUCT, 9, 1, 'Arbitrate');
  world.addNodes(false);
  const site = world.sites.cluster1;
  const { nodes } = site;
  const { launchers } = nodes;
  const settle = () => Array.from({ length: 20 }, () => runRound(world));
  settle();
  nodes.beginMigration();
  for (let round = 0; round < 20 && launchers.migrations === 0; round++) runRound(world);
  // From here until the next pod has its disks, the agent has no turn.
  launchers.switchOver();
  launchers.advance();
  nodes.runControlPlane();
  nodes.beginMigration();
  launchers.advance();
  expect(site.latest.visits).toContainEqual(expect.objectContaining({ node: 'cluster1', ended: true }));
  expect(launchers.pods).toContainEqual(expect.objectContaining({ arriving: true, devices: expect.any(Map) }));
  settle();
  expect({ migrations: launchers.migrations, visits: site.latest.visits }).toEqual({
    migrations: 2,
    visits: undefined,
  });
});
