import { ANNOTATIONS, LABELS, PROTECTION_PHASES, redundancyNotes } from '@site-recovery/api';
import { held, holdOf, letGo, onFrontends } from '@site-recovery/kubevirt';
import fc from 'fast-check';
import { decide, wantsSyncSlot } from './decide.ts';
import { claimOfSize, factsBeforeRestart, MIB, protectedFacts } from './facts.fixture.ts';
import { copyFault } from './state/persistent-state.ts';
import { nextPhase, statusOf } from './status/status.ts';
import { replicaVolumes } from './disks/resource-spec.ts';
import { SyncRates } from './status/sync-rate.ts';
import { SyncSlots } from './disks/sync-slots.ts';
import { nextUnprotectStep } from './leaving/unprotect.ts';
import { passingDisks } from './disks/validate.ts';
import { currentVolume, metadataBytesFor } from './disks/volumes.ts';

const outcome = (facts, maySync = true) => {
  const { action, waits } = decide(facts, maySync);
  return action ? `${action.do} on ${action.site}` : waits[0]?.reason;
};

test('a protected VM needs nothing', () => {
  expect(decide(protectedFacts(), false)).toEqual({ action: undefined, waits: [] });
  expect(statusOf(protectedFacts(), { waits: [], standby: [] })).toMatchObject({
    status: { phase: 'Protected' },
    alarm: undefined,
  });
});

describe('the restart', () => {
  test('begins once both copies are placed and measured', () => {
    const { action }: any = decide(factsBeforeRestart(), true);
    expect(holdOf(action.wanted)).toMatchObject({ purpose: 'Restart', runStrategy: 'Always' });
    expect(wantsSyncSlot(factsBeforeRestart())).toBe(true);
  });

  test.each([
    ['the replica has no node', ({ replica }) => (replica.resource.status.conditions = []), 'Provisioning'],
    ['the replica is too small', ({ replica }) => (replica.report.volumes[0].backingBytes = MIB), 'Provisioning'],
    ['an agent is silent', ({ active }) => (active.isHeard = false), 'Provisioning'],
    ['the other site is away', ({ replica }) => (replica.reachable = false), 'ClusterUnreachable'],
    ['the user picks the moment', ({ request }) => (request.spec.restartPolicy = 'Manual'), 'RestartRequired'],
  ])('waits, and takes no slot, while %s', (_cause, change, reason) => {
    const facts = factsBeforeRestart();
    change(facts);
    expect([outcome(facts), wantsSyncSlot(facts)]).toEqual([reason, false]);
  });

  test('is taken, under Manual, when the VM is starting anew anyway', () => {
    const facts = factsBeforeRestart();
    facts.request.spec.restartPolicy = 'Manual';
    facts.active.vmi.status.phase = 'Scheduling';
    expect(outcome(facts)).toBe('updateVm on cluster1');
  });

  test('makes a blank replica with other sectors anew, once its class is mapped to another', () => {
    const facts = factsBeforeRestart();
    const { active, replica } = facts;
    [active.report.volumes[0].sectorBytes, replica.report.volumes[0].sectorBytes] = [512, 4096];
    active.claims[0].spec.storageClassName = replica.claims[0].spec.storageClassName = 'usual';
    for (const { resource } of [active, replica]) resource.spec.volumes[0].storageClassName = 'usual';
    expect(outcome(facts)).toBe('SectorSizeMismatch');
    facts.zone.spec.mappings = { storageClasses: [{ cluster1: 'usual', cluster2: 'fitting' }] };
    expect(outcome(facts)).toBe('discardBlankClaim on cluster2');
    replica.claims[0].metadata.deletionTimestamp = '2026-01-01T00:00:00Z';
    expect(outcome(facts)).toBe('deleteResource on cluster2');
  });

  test('waits for a slot', () => {
    expect(outcome(factsBeforeRestart(), false)).toBe('SyncQueued');
  });

  test('gives DRBD the disk only once the VM is down, and at its last size', () => {
    const facts = factsBeforeRestart();
    facts.active.vm = onFrontends(held(facts.active.vm, 'Restart'), ['root'], { uuid: 'uuid' }, 'AnyNode');
    expect(outcome(facts)).toBe('Restarting');
    facts.active.vmi = undefined;
    expect(outcome(facts)).toBe('attach on cluster1');
    facts.active.report.volumes[0].backingBytes = 20 * MIB;
    expect(decide(facts, true).action).toMatchObject({
      do: 'writeResource',
      spec: { volumes: [{ sizeBytes: 20 * MIB, attach: false }] },
    });
  });

  test('ends even if the other site has gone meanwhile', () => {
    const facts = protectedFacts();
    Object.assign(facts.active, { vm: held(facts.active.vm, 'Restart'), vmi: undefined });
    facts.replica.reachable = false;
    const { action }: any = decide(facts, true);
    expect([holdOf(action.wanted), action.wanted.spec.runStrategy]).toEqual([undefined, 'Always']);
  });

  test('halts a VM that was held while stopped, and turns out to run', () => {
    const facts = protectedFacts();
    const { vm } = facts.active;
    vm.spec.runStrategy = 'RerunOnFailure';
    vm.status = { printableStatus: 'Stopped', runStrategy: 'RerunOnFailure' };
    facts.active.vm = { ...held(vm, 'Restart'), status: { printableStatus: 'Running', created: true } };
    const { action }: any = decide(facts, true);
    expect([action.wanted.spec.runStrategy, holdOf(action.wanted).runStrategy]).toEqual(['Halted', 'RerunOnFailure']);
  });

  test('owes a VM that was started by hand its start, whenever the manager is killed', () => {
    const facts = protectedFacts();
    const { vm } = facts.active;
    const running: any = { ...vm, spec: { ...vm.spec, runStrategy: 'Manual' }, status: { created: true } };
    Object.assign(facts.active, { vm: held(running, 'Restart'), vmi: undefined });
    facts.active.vm = (decide(facts, true).action as any).wanted;
    expect(decide(facts, true).action).toMatchObject({ do: 'payStart', isDue: true });
    expect(nextUnprotectStep(facts)).toMatchObject({ do: 'payStart', isDue: true });
  });
});

test('a RerunOnFailure VM is let go only once its finished instance has gone, and is then asked to start', () => {
  const facts = protectedFacts();
  const { vm, vmi } = facts.active;
  vm.spec.runStrategy = 'RerunOnFailure';
  Object.assign(facts.active, { vm: held(vm, 'Restart'), vmi: { ...vmi, status: { phase: 'Succeeded' } } });
  expect(outcome(facts)).toBe('Restarting');
  facts.active.vmi = undefined;
  facts.active.vm = (decide(facts, true).action as any).wanted;
  expect(decide(facts, true).action).toMatchObject({ do: 'payStart', isDue: true });
});

test('a request to start a VM that has been halted since is withdrawn, on either site', () => {
  const facts = protectedFacts();
  facts.replica.vm.status = { stateChangeRequests: [{ action: 'Start' }] };
  expect(outcome(facts)).toBe('withdrawStart on cluster2');
});

test.each([
  ['Unschedulable', [{ reason: 'Unschedulable', message: expect.stringMatching(/^The VM cannot run.*a is cordoned/) }]],
  ['Starting', []],
])('an active copy that has no node and is %s is reported as %j', (reason, waits) => {
  const facts: any = protectedFacts();
  facts.active.resource.status.conditions = [{ type: 'Placed', status: 'False', reason, message: 'a is cordoned' }];
  expect(decide(facts, true).waits).toEqual(waits);
});

test('a VM that KubeVirt cannot start is not said to run', () => {
  const facts = protectedFacts();
  facts.active.vm.status = { conditions: [{ type: 'Failure', status: 'True', message: 'no such image' }] };
  expect(outcome(facts)).toBeUndefined();
  facts.active.vmi = undefined;
  expect(decide(facts, true).waits).toEqual([
    { reason: 'StartFailed', isUnready: true, message: expect.stringContaining('no such image') },
  ]);
});

test('a copy of the TPM state that fails is reported by its output, while its pod tries again', () => {
  const podWith = (container): any => ({ status: { containerStatuses: [container] } });
  const faults = [
    { state: { waiting: { reason: 'ContainerCreating' } } },
    { state: { running: {} }, lastState: { terminated: { exitCode: 1, message: 'cp: No space left\n' } } },
    { state: { waiting: { reason: 'ImagePullBackOff', message: 'no such image' } } },
  ].map((container) => copyFault(podWith(container)));
  expect(faults).toEqual([undefined, 'cp: No space left', 'no such image']);
});

test("a failover's hold is left alone, and a VM that runs on the wrong site is halted", () => {
  const facts = protectedFacts();
  facts.active.vm = held(facts.active.vm, 'Standby');
  expect(outcome(facts)).toBeUndefined();
  facts.replica.vm = letGo(facts.replica.vm);
  facts.active.reachable = false;
  expect(outcome(facts)).toBe('updateVm on cluster2');
});

test("a removed disk's replica is kept unless arbitration has found it redundant", () => {
  const facts = protectedFacts();
  const other = { ...facts.active.resource.spec.volumes[0], number: 1, disk: 'logs', backingClaim: 'logs' };
  const claim = claimOfSize(16 * MIB, facts.replica.claims[0].metadata.labels);
  facts.replica.resource.spec.volumes.push(other);
  facts.replica.claims.push({ ...claim, metadata: { ...claim.metadata, name: 'logs' } });
  expect(decide(facts, true).action).toMatchObject({ do: 'keepClaims', claims: [{ metadata: { name: 'logs' } }] });
  facts.assessment.redundantClaims = ['logs'];
  expect(outcome(facts)).toBe('noteRedundant on cluster2');
  facts.replica.claims[1].metadata.annotations = { [redundancyNotes.key]: redundancyNotes.write({}) };
  expect(outcome(facts)).toBe('writeResource on cluster2');
});

test('a replica that a restore has left connected, with no disk, waits its turn too', () => {
  const facts = protectedFacts();
  facts.replica.resource.spec.volumes = [];
  facts.active.report.volumes[0].disk = 'Inconsistent';
  expect(replicaVolumes(facts, true)).toMatchObject([{ attach: true }]);
  facts.replica.report.connection = 'Connected';
  expect(replicaVolumes(facts, true)).toMatchObject([{ attach: false }]);
});

test('the replica attaches an added disk, and drops a removed one, only after the active copy has', () => {
  const facts = protectedFacts();
  const { active, replica } = facts;
  const extra = { ...active.resource.spec.volumes[0], number: 1 };
  active.resource.spec.volumes.push(extra);
  const attached = () => replicaVolumes(facts, true).map(({ attach }) => attach);
  active.report.volumes.push({ number: 1, disk: 'Inconsistent' });
  expect(attached()).toEqual([true, false]);
  active.report.volumes[1].disk = 'UpToDate';
  expect(attached()).toEqual([true, true]);

  replica.resource.spec.volumes.push(active.resource.spec.volumes.pop());
  expect(outcome(facts)).toBe('Releasing');
  active.report.volumes.pop();
  expect(outcome(facts)).toBe('keepClaims on cluster2');
});

test('a failed disk that is excluded does not go back to its stale claim', () => {
  const facts = protectedFacts();
  facts.request.spec.disks = [{ name: 'root', policy: 'Exclude' }];
  for (const { resource } of [facts.active, facts.replica]) resource.spec.disks = facts.request.spec.disks;
  expect(outcome(facts)).toBe('updateVm on cluster1');
  facts.active.report.diskFailed = true;
  expect(outcome(facts)).toBe('DiskFailed');
  Object.assign(facts.active, { vm: held(facts.active.vm, 'Restart'), vmi: undefined });
  expect(outcome(facts)).toBe('DiskFailed');
});

test('an active copy that has vanished is never made anew', () => {
  const facts = protectedFacts();
  facts.active.resource = undefined;
  facts.request.status = undefined;
  expect(outcome(facts)).toBe('CopyMissing');
  expect(statusOf(facts, decide(facts, true)).status.phase).toBe('Failed');
});

test('a disk never shrinks, and never outgrows either copy or its metadata', () => {
  const size = fc.integer({ min: 16, max: 64 }).map((count) => count * MIB);
  const property = fc.property(size, size, size, (here, there, covered) => {
    const facts = protectedFacts();
    for (const [side, bytes] of [
      [facts.active, here],
      [facts.replica, there],
    ] as const) {
      side.claims = [claimOfSize(bytes)];
      side.report.volumes[0].backingBytes = bytes;
    }
    const metadataBytes = metadataBytesFor(covered * 1024);
    const { sizeBytes } = currentVolume({ ...facts.active.resource.spec.volumes[0], metadataBytes }, facts);
    expect(sizeBytes).toBe(Math.min(here, there));
    facts.active.claims = [claimOfSize(covered * 2048)];
    expect(currentVolume({ ...facts.active.resource.spec.volumes[0], metadataBytes }, facts).sizeBytes).toBe(16 * MIB);
  });
  fc.assert(property, { seed: 1 });
});

test('128Mi of metadata covers just under 4 TiB', () => {
  expect([4 * 2 ** 40 - 2 ** 31, 4 * 2 ** 40].map((bytes) => metadataBytesFor(bytes) <= 128 * MIB)).toEqual([
    true,
    false,
  ]);
});

test('a stale replica is an alarm only once it has been current', () => {
  const facts: any = protectedFacts();
  facts.assessment = { record: { mode: 'initial' }, problem: { reason: 'ReplicaStale', message: 'Stale.' } };
  expect(statusOf(facts, { waits: [] }).alarm).toEqual(facts.assessment.problem);
  facts.request.status = { phase: 'Syncing' };
  expect(statusOf(facts, { waits: [] }).alarm).toBeUndefined();
});

test('a request shows every phase, however fast it is', () => {
  const request: any = {};
  const seen = PROTECTION_PHASES.map(() => (request.status = { phase: nextPhase(request, 'Protected') }).phase);
  expect(seen).toEqual(PROTECTION_PHASES);
});

test('a disk that only the instance has is named', () => {
  const { request, active } = protectedFacts();
  const volumes = [...active.vmi.spec.volumes, { name: 'usb', dataVolume: { name: 'usb', hotpluggable: true } }];
  const vmi = { ...active.vmi, spec: { ...active.vmi.spec, volumes } };
  expect(passingDisks(request, active.vm, vmi)).toEqual([
    { reason: 'HotpluggedDisk', message: expect.stringContaining('Disk usb') },
  ]);
});

describe('unprotecting', () => {
  test('touches the replica only once the VM is back on its own disks', () => {
    const facts = protectedFacts();
    const effects = {
      updateVm: (side, { wanted }) => Object.assign(side, { vm: wanted.metadata.labels && wanted, vmi: undefined }),
      restoreVm: (side) => (side.vm = undefined),
      deleteResource: (side) => (side.resource = undefined),
      dropReplica: (side) => (side.resource = undefined),
      releaseClaims: (side) => (side.claims = []),
      deleteVm: (side) => (side.vm = undefined),
    };
    const steps = [];
    for (let step: any; (step = nextUnprotectStep(facts));) {
      steps.push(`${step.site} ${step.do}${step.remove?.length ? ', deleting' : ''}`);
      effects[step.do](step.site === 'cluster1' ? facts.active : facts.replica, step);
    }
    expect(steps).toEqual([
      'cluster1 updateVm',
      'cluster1 deleteResource',
      'cluster1 releaseClaims',
      'cluster1 restoreVm',
      'cluster2 dropReplica',
      'cluster2 deleteVm',
      'cluster2 releaseClaims, deleting',
    ]);
  });

  test("marks the user's own VM as superseded where a failover has left it", () => {
    const facts = protectedFacts();
    facts.active.abandoned = true;
    facts.replica.resource = undefined;
    delete facts.replica.vm.metadata.labels[LABELS.copy];
    const step: any = nextUnprotectStep(facts);
    expect([step.do, step.wanted.metadata.annotations]).toEqual(['restoreVm', { [ANNOTATIONS.superseded]: 'true' }]);
  });

  test('waits for a site that is away, and for a disk that has failed', () => {
    const facts = protectedFacts();
    facts.active.claims[0].metadata.deletionTimestamp = '2026-01-01T00:00:00Z';
    expect(nextUnprotectStep(facts)).toMatchObject({ reason: 'ClaimDeleted' });
    facts.active.report.diskFailed = true;
    expect(nextUnprotectStep(facts)).toMatchObject({ reason: 'DiskFailed' });
    facts.active.resource.status.replica = facts.active.report;
    facts.active.report = undefined;
    expect(nextUnprotectStep(facts)).toMatchObject({ reason: 'DiskFailed' });
    facts.active.reachable = false;
    expect(nextUnprotectStep(facts)).toMatchObject({ reason: 'ClusterUnreachable' });
  });

  test('asks arbitration about the disks once the VM is down, and waits for the answer', () => {
    const facts = protectedFacts();
    Object.assign(facts.active, { vm: held(facts.active.vm, 'Restart'), vmi: undefined });
    facts.assessment.record = { epoch: 1 } as any;
    const wanted = { claims: ['db-root'], endsProtection: true };
    expect(nextUnprotectStep(facts)).toMatchObject({ do: 'askRemoval', wanted });
    facts.assessment.record.removal = { ...wanted, seq: 2 };
    expect(nextUnprotectStep(facts)).toMatchObject({ reason: 'Releasing' });
    facts.assessment.record.removal.current = [];
    expect(nextUnprotectStep(facts)).toMatchObject({ do: 'deleteResource' });
  });

  test('says why the agent does not let go', () => {
    const facts = protectedFacts();
    Object.assign(facts.active, { vm: held(facts.active.vm, 'Restart'), vmi: undefined });
    facts.active.resource.metadata.deletionTimestamp = '2026-01-01T00:00:00Z';
    facts.active.report.problem = { reason: 'CopyNotCurrent', message: 'Restore the link.' };
    expect(nextUnprotectStep(facts)).toEqual({ reason: 'CopyNotCurrent', message: 'On cluster1: Restore the link.' });
  });
});

test('sync slots go to those who asked first', () => {
  const woken = [];
  const slots = new SyncSlots(
    () => 1,
    (key) => woken.push(key),
  );
  expect(['a', 'b', 'c', 'a'].map((key) => slots.ask(key))).toEqual([true, false, false, true]);
  slots.release('a');
  expect([woken, slots.ask('c'), slots.ask('b')]).toEqual([['b'], false, true]);
});

test("a sync's rate starts afresh when more falls out of sync", () => {
  const rates = new SyncRates();
  expect([rates.observe('a', 900, 0), rates.observe('a', 700, 2000), rates.observe('a', 950, 3000)]).toEqual([
    undefined,
    100,
    undefined,
  ]);
});
