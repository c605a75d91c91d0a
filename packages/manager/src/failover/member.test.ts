// Drives the decisions through a small world in which KubeVirt and DRBD act at random moments, and the manager crashes.
import {
  isBeforePromotion,
  type ArbitrationRecord,
  type ClusterId,
  type FailoverMode,
  type FailoverStep,
  type VmProgress,
} from '@site-recovery/api';
import { held, letGo, type RunStrategy, type VirtualMachine } from '@site-recovery/kubevirt';
import fc from 'fast-check';
import { factsOf, member, NOW, RECORD, vmNamed } from '../verdict/facts.fixture.ts';
import { decideMember, progressAfter, worksOnSource, type MemberDecision, type MemberView } from './member.ts';
import { planFor } from './plan.ts';
import { beginStep, currentStep, endStep, membersOfStep, undo, type Plan } from './steps.ts';

const problem = { reason: 'TimedOut', message: 'it is late' };

class Guest {
  record: ArbitrationRecord = RECORD;
  primary?: ClusterId = 'cluster1';
  runsOn?: ClusterId;
  vms: Record<ClusterId, VirtualMachine>;
  startRequests = new Set<ClusterId>();
  asked = false;

  constructor(
    readonly name: string,
    readonly tier: number,
    readonly strategy: RunStrategy,
  ) {
    this.vms = { cluster1: vmNamed(name, strategy), cluster2: held(vmNamed(name, strategy), 'Standby') };
    this.runsOn = strategy === 'Halted' ? undefined : 'cluster1';
  }

  /** One thing that KubeVirt or an agent would do next. */
  tick(): void {
    const { active, handover } = this.record;
    const strategy = this.vms[active].spec.runStrategy;
    if (this.runsOn && (this.runsOn !== active || strategy === 'Halted')) this.runsOn = undefined;
    else if (!this.runsOn && this.primary !== (handover ? undefined : active))
      this.primary = handover ? undefined : active;
    else if (this.primary && (strategy === 'Always' || this.startRequests.delete(active))) this.runsOn = active;
  }

  view(site: ClusterId, progress: VmProgress, mode: FailoverMode): MemberView {
    const { record, primary } = this;
    const ready = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
    return {
      progress,
      mode,
      assessment: {
        record,
        inSync: true,
        promoted: primary === record.active,
        handedOver: !!record.handover && !primary,
      },
      site: { id: site, name: site, reachable: true },
      target: { id: 'cluster2', name: 'cluster2', reachable: true },
      vm: this.vms[site],
      vmi:
        this.runsOn === site
          ? { metadata: this.vms[site].metadata, spec: { domain: { devices: {} } }, status: ready }
          : undefined,
      askedToStart: this.asked,
    };
  }

  perform(action: MemberDecision['type'], site: ClusterId): void {
    const { record } = this;
    const moved = { ...record, epoch: RECORD.epoch + 1, active: 'cluster2', handover: undefined } as const;
    if (action === 'hold') this.vms[site] = held(this.vms[site], 'Standby');
    if (action === 'beginHandover') this.record = { ...record, handover: 3 };
    if (action === 'cancelHandover') this.record = { ...record, handover: undefined };
    if (action === 'takeOver' || action === 'completeHandover') this.record = moved;
    if (action === 'completeHandover') expect([record.handover, this.primary]).toEqual([3, undefined]);
    if (action === 'letGo') {
      expect([record.active, record.handover, this.primary]).toEqual([site, undefined, site]);
      this.vms[site] = letGo(this.vms[site]);
    }
    if (action === 'start') this.asked = Boolean(this.startRequests.add(site));
  }
}

type Happening = 'tick' | 'work' | 'write' | 'crash' | 'delete' | 'timeOut';

class World {
  plan: Plan;
  stored: Plan;
  through = new Set<string>();
  deleted = false;

  constructor(
    readonly guests: Guest[],
    readonly mode: FailoverMode,
  ) {
    const members = guests.map(({ name, tier, vms }) =>
      member(name, { bootOrder: tier, sourceVm: vms.cluster1, targetVm: vms.cluster2 }),
    );
    this.plan = planFor(factsOf(members, { mode }), NOW);
    this.stored = structuredClone(this.plan);
  }

  happen(what: Happening, guest: Guest): void {
    const step = currentStep(this.plan);
    if (what === 'tick') guest.tick();
    if (what === 'write') this.stored = structuredClone(this.plan);
    if (what === 'delete') this.deleted = true;
    if (what === 'work' && step) this.work(step, guest);
    if (what === 'timeOut' && step && isBeforePromotion(this.plan))
      this.goOn(endStep(this.plan, step, { now: NOW, problem }));
    if (what === 'crash') {
      this.goOn(structuredClone(this.stored));
      for (const each of this.guests) each.asked = false;
    }
  }

  private goOn(plan: Plan): void {
    this.plan = plan;
    this.through.clear();
  }

  private work(step: FailoverStep, guest: Guest): void {
    if (this.deleted && isBeforePromotion(this.plan)) return this.goOn(undo(this.plan, problem, NOW));
    if (step.state === 'Pending') {
      this.goOn(beginStep(this.plan, step, NOW));
      if (step.name === 'Promote' || step.name === 'Reclaim') this.happen('write', guest);
      return;
    }
    const open = membersOfStep(this.plan, step).filter(({ name }) => !this.through.has(name));
    if (open.length === 0) return this.goOn(endStep(this.plan, step, { now: NOW }));
    const progress = open.find(({ name }) => name === guest.name);
    if (!progress) return;

    const site = worksOnSource(step.name) ? 'cluster1' : 'cluster2';
    const decision = decideMember(step.name, guest.view(site, progress, this.mode));
    expect(decision.type).not.toBe('fail');
    const others = (tiers: (tier: number) => boolean) =>
      this.guests.filter((other) => tiers(other.tier) && other.strategy !== 'Halted');
    if (decision.type === 'hold')
      expect(others((tier) => tier > guest.tier).filter(({ runsOn }) => runsOn)).toEqual([]);
    if (decision.type === 'letGo')
      expect(others((tier) => tier < guest.tier).filter(({ runsOn }) => runsOn !== site)).toEqual([]);
    Object.assign(progress, progressAfter(progress, decision, NOW));
    guest.perform(decision.type, site);
    if (decision.type === 'done') this.through.add(guest.name);
  }
}

const happening = fc.oneof(
  { weight: 40, arbitrary: fc.constantFrom<Happening>('tick', 'work', 'work') },
  { weight: 6, arbitrary: fc.constantFrom<Happening>('write', 'crash') },
  { weight: 1, arbitrary: fc.constantFrom<Happening>('delete', 'timeOut') },
);
const guestSpec = fc.record({ tier: fc.nat(2), strategy: fc.constantFrom<RunStrategy>('Always', 'Manual', 'Halted') });

test('whatever the order of events and crashes, the group ends on one side in boot order, as its run policies ask', () => {
  const endings = new Set<string>();
  const property = fc.property(
    fc.array(guestSpec, { minLength: 1, maxLength: 3 }),
    fc.constantFrom<FailoverMode>('planned', 'planned', 'unplanned'),
    fc.array(fc.tuple(happening, fc.nat(5)), { maxLength: 150, size: 'max' }),
    (specs, mode, happenings) => {
      const guests = specs.map(({ tier, strategy }, index) => new Guest(`vm${index}`, tier, strategy));
      const world = new World(guests, mode);
      for (const [what, index] of happenings) world.happen(what, guests[index % guests.length]!);
      for (let round = 0; round < 80; round++) {
        for (const guest of guests) for (const what of ['tick', 'work'] as const) world.happen(what, guest);
      }

      expect(currentStep(world.plan)).toBeUndefined();
      const side = world.plan.failure ? 'cluster1' : 'cluster2';
      endings.add(`${mode} ${side}`);
      for (const { record, primary, runsOn, vms, strategy } of guests) {
        expect([record.active, record.handover, primary]).toEqual([side, undefined, side]);
        expect([vms[side].spec.runStrategy, runsOn]).toEqual([strategy, strategy === 'Halted' ? undefined : side]);
      }
    },
  );
  fc.assert(property, { seed: 20260101, numRuns: 400 });
  expect([...endings].sort()).toEqual(['planned cluster1', 'planned cluster2', 'unplanned cluster2']);
});

describe('one VM', () => {
  const progress: VmProgress = { name: 'db', namespace: 'shop', epoch: RECORD.epoch, state: 'Pending' };
  const viewOf = (guest: Guest, site: ClusterId = 'cluster1') => guest.view(site, progress, 'planned');

  test('is not stopped once its replica has gone stale', () => {
    const refusal = { reason: 'ReplicaStale', message: 'stale', transient: false };
    expect(decideMember('Stop', { ...viewOf(new Guest('db', 0, 'Always')), refusal }).type).toBe('fail');
  });

  test('is not moved from another epoch than the one at which it was checked', () => {
    const guest = new Guest('db', 0, 'Always');
    guest.record = { ...RECORD, epoch: RECORD.epoch + 2 };
    expect(decideMember('TakeOver', viewOf(guest))).toMatchObject({ type: 'fail', problem: { reason: 'Overtaken' } });
  });

  test.each([
    ['has changed sites', RECORD.epoch + 1, NOW],
    ['was on the target already', RECORD.epoch, undefined],
  ])('that is first seen starting, and %s, has a time of handover or none', (_case, epoch, handedOverAt) => {
    const guest = new Guest('db', 0, 'Always');
    Object.assign(guest, { record: { ...RECORD, active: 'cluster2', epoch }, primary: 'cluster2' });
    const next = progressAfter(progress, decideMember('Start', guest.view('cluster2', progress, 'unplanned')), NOW);
    expect([next.startedAt, next.handedOverAt]).toEqual([NOW, handedOverAt]);
  });

  test('takes back a handover that a superseded request left, before it starts', () => {
    const guest = new Guest('db', 0, 'Always');
    guest.record = { ...RECORD, active: 'cluster2', handover: 3 };
    expect(decideMember('Start', viewOf(guest, 'cluster2')).type).toBe('cancelHandover');
  });
});
