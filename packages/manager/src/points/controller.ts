// Keeps each RecoveryPoint true to what its site has, and lists the points that have none, as for a rebuilt manager.
import {
  findCondition,
  FINALIZERS,
  isInFlight,
  isLockedAt,
  LABELS,
  labelValue,
  recoveryPoints,
  triggerOf,
  type Problem,
  type RecoveryPoint,
} from '@site-recovery/api';
import {
  addFinalizer,
  Controller,
  errorMessage,
  hasFinalizer,
  ignoreAlreadyExists,
  isConflict,
  namespaces,
  removeFinalizer,
  setCondition,
  type ConditionUpdate,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import type { Arbiter } from '../arbitration/arbiter.ts';
import { snapshotsOn } from '../capture/snapshots.ts';
import type { ManagerContext } from '../context.ts';
import type { Queue } from '../queue/queue.ts';
import { inTurn } from '../sites/in-turn.ts';
import type { Site } from '../sites/site.ts';
import { entriesOn, type Entry } from './entries.ts';
import { isOutlived } from './outlived.ts';
import { isAwaitedByFailover, queueOfPoints } from './queue.ts';
import { lockEntry, removeEntries } from './site-objects.ts';
import { standingOf, type Standing } from './status.ts';
import { Takings } from './takings.ts';
import { useOf } from './users.ts';

const LOOK_AGAIN = { requeueAfterMs: 1000 };
const CAPTURING = { reason: 'Capturing', message: 'The replicas are being snapshotted.', transient: true };

type Point = Stored<RecoveryPoint>;

const isTakenOnRequest = (trigger: Entry['trigger']): boolean => trigger === 'Manual' || trigger === 'Schedule';

/** A group is captured all at once, while a point that Site Recovery takes by itself gains its VMs one by one. */
function finishedOf(entries: Entry[]): Entry[] {
  const finished = entries.filter(({ takenAt }) => takenAt);
  return finished.length < entries.length && entries.some(({ trigger }) => isTakenOnRequest(trigger)) ? [] : finished;
}

const latestLock = (entries: { lockedUntil?: string }[]): string | undefined =>
  entries
    .flatMap(({ lockedUntil }) => lockedUntil ?? [])
    .sort((a, b) => Date.parse(a) - Date.parse(b))
    .at(-1);

export class Points {
  readonly controller: Controller;
  readonly queue: Queue<RecoveryPoint>;
  readonly takings: Takings;

  constructor(
    private readonly context: ManagerContext,
    arbiter: Arbiter,
  ) {
    this.controller = new Controller({
      name: 'recovery-point',
      log: context.program.log,
      priorityOf: (name) => (this.canWait(name) ? 'low' : 'normal'),
      reconcile: (name) => this.reconcileInTurn(name),
    });
    const wake = (name: string): void => this.controller.add(name);
    this.queue = queueOfPoints(context, wake);
    this.takings = new Takings(context, arbiter, this.queue, wake);
  }

  private canWait(name: string): boolean {
    const { context } = this;
    const point = context.points.get({ namespace: context.namespace, name });
    if (!point || !isTakenOnRequest(triggerOf(point))) return false;
    return !this.queue.hasTurn(point) && !isAwaitedByFailover(context, name);
  }

  /** A point that gets nowhere gives its turn back, so that a few of them cannot stop the zone's. */
  private async reconcileInTurn(name: string): Promise<ReconcileResult> {
    const point = this.context.points.get({ namespace: this.context.namespace, name });
    try {
      const result = await this.reconcile(name);
      if (point && result === LOOK_AGAIN) this.queue.rest(point);
      return result;
    } catch (error) {
      if (point && !isConflict(error)) this.queue.rest(point);
      throw error;
    }
  }

  private get sites(): Site[] {
    return Object.values(this.context.sites).filter(({ abandoned }) => !abandoned);
  }

  private async reconcile(name: string): Promise<ReconcileResult> {
    const { points, namespace, program } = this.context;
    const point = points.get({ namespace, name });
    if (!point || point.metadata.deletionTimestamp) this.takings.stop(name);
    if (this.takings.has(name) || !this.context.zone()) return undefined;
    const entries = this.sites.flatMap((site) => (site.pointEntries.healthy ? entriesOn(site, name) : []));
    if (!point) return this.adopt(name, entries);
    const isOwn = entries.every(({ group }) => group === point.spec.protectionGroupRef.name);
    if (point.metadata.deletionTimestamp) return this.remove(point, isOwn ? entries : []);
    if (!hasFinalizer(point, FINALIZERS.recoveryPoint))
      return void (await addFinalizer(program.client, recoveryPoints, point, FINALIZERS.recoveryPoint));
    if (!isOwn) {
      const message = `${entries[0]?.site.name} has a point of this name, of another group. Delete this object, and that point is listed again.`;
      return this.report(point, { phase: 'Failed', cause: { reason: 'NameTaken', message } });
    }
    if (entries.length === 0 && this.isDropped(point))
      return void (await program.client.delete(recoveryPoints, point.metadata));
    // Its snapshots are being deleted, which is no loss to report.
    if (entries.some(isOutlived) && this.isDropped(point)) return LOOK_AGAIN;
    if (point.status?.takenAt ?? finishedOf(entries)[0]) return this.describe(point, finishedOf(entries));
    if (!isTakenOnRequest(entries[0]?.trigger ?? triggerOf(point))) return this.awaitEntries(point, entries);
    // What an interrupted attempt has left.
    if (entries.length > 0) return removeEntries(entries).then(() => LOOK_AGAIN);
    return isInFlight(point) ? this.take(point) : this.takings.forget(name);
  }

  /** A quick resync can end, and drop its point, while the object for it is being made. */
  private isDropped(point: Point): boolean {
    const { context } = this;
    const isAllSeen = Object.values(context.sites).every(
      ({ abandoned, pointEntries }) => !abandoned && pointEntries.healthy,
    );
    const isNeeded = isLockedAt(point.spec.lockedUntil, Date.now()) || useOf(context, point.metadata.name);
    return triggerOf(point) === 'BeforeResync' && isAllSeen && !isNeeded;
  }

  private async take(point: Point): Promise<ReconcileResult> {
    // A site may have a point of this name, from before the manager was rebuilt.
    const isStarting = this.sites.some(({ pointEntries, reachable }) => reachable && !pointEntries.healthy);
    if (isStarting) return LOOK_AGAIN;
    const outcome = this.takings.begin(point);
    if (outcome === 'queued') return undefined;
    const { transient, ...cause } = outcome === 'begun' ? CAPTURING : outcome;
    await this.report(point, { phase: transient ? 'Pending' : 'Failed', trigger: triggerOf(point), cause });
    return transient && outcome !== 'begun' ? LOOK_AGAIN : undefined;
  }

  private awaitEntries(point: Point, entries: Entry[]): Promise<void> {
    const message = entries.length > 0 ? 'Its snapshots are not ready yet.' : 'No site that answers has this point.';
    return this.report(point, { phase: 'Pending', trigger: triggerOf(point), cause: { reason: 'Capturing', message } });
  }

  private async describe(point: Point, entries: Entry[]): Promise<ReconcileResult> {
    const site =
      entries[0]?.site ?? Object.values(this.context.sites).find(({ name }) => name === point.status?.cluster);
    if (site?.abandoned) {
      const cause = { reason: 'SiteAbandoned', message: `${site.name}, which has this point, is marked abandoned.` };
      return this.report(point, { ...point.status, phase: 'Failed', cause });
    }
    if (!site?.pointEntries.healthy) return undefined;
    if (entries.length > 0 && !snapshotsOn(site).healthy) return LOOK_AGAIN;
    const lock = await this.lock(point, entries);
    await this.report(point, standingOf(entries, point.status), lock);
    const untilUnlocked = Date.parse(point.spec.lockedUntil ?? '') - Date.now();
    return lock?.reason === 'NotApplied'
      ? LOOK_AGAIN
      : { requeueAfterMs: untilUnlocked > 0 ? untilUnlocked : undefined };
  }

  private async lock({ spec: { lockedUntil } }: Point, entries: Entry[]): Promise<ConditionUpdate | undefined> {
    const type = 'Locked';
    const until = latestLock([...entries, { lockedUntil }]);
    if (until === undefined) return undefined;
    if (!isLockedAt(until, Date.now()))
      return { type, status: false, reason: 'Expired', message: `The lock ended at ${until}.` };
    try {
      await inTurn(
        entries.filter((entry) => !(Date.parse(entry.lockedUntil ?? '') >= Date.parse(until))),
        (entry) => lockEntry(entry, until),
      );
      return { type, status: true, reason: type, message: `Its snapshots cannot be deleted until ${until}.` };
    } catch (error) {
      return {
        type,
        status: false,
        reason: 'NotApplied',
        message: `Its snapshots are not locked yet: ${errorMessage(error)}`,
      };
    }
  }

  private async adopt(name: string, entries: Entry[]): Promise<void> {
    const { namespace, program } = this.context;
    this.takings.forget(name);
    const [first] = finishedOf(entries);
    if (!first && entries.some(({ trigger }) => isTakenOnRequest(trigger))) return removeEntries(entries);
    if (first?.group === undefined || (await this.isZoneGoing())) return;
    const labels = { [LABELS.pointTrigger]: first.trigger, [LABELS.group]: labelValue(first.group) };
    const metadata = { namespace, name, labels, finalizers: [FINALIZERS.recoveryPoint] };
    const spec = { protectionGroupRef: { namespace, name: first.group }, lockedUntil: latestLock(entries) };
    await program.client.create(recoveryPoints, { metadata, spec }).catch(ignoreAlreadyExists);
  }

  private async isZoneGoing(): Promise<boolean> {
    const { program, namespace: name } = this.context;
    const namespace = await program.client.get(namespaces, { name });
    return [namespace, this.context.zone()].some((object) => object?.metadata.deletionTimestamp);
  }

  /** What is locked, or goes only with the zone's namespace, stays on its site and is listed again. */
  private async remove(point: Point, entries: Entry[]): Promise<ReconcileResult> {
    const { context } = this;
    if (!hasFinalizer(point, FINALIZERS.recoveryPoint)) return undefined;
    const locks = [latestLock(entries), finishedOf(entries)[0] && point.spec.lockedUntil];
    if (locks.some((until) => isLockedAt(until, Date.now()))) {
      if ((await this.lock(point, finishedOf(entries)))?.reason === 'NotApplied') return LOOK_AGAIN;
    } else if (!(await this.isZoneGoing())) {
      const wait = useOf(context, point.metadata.name) ?? this.unreachable(point);
      if (wait)
        await this.report(point, {
          ...point.status,
          cause: { ...wait, message: `It is being deleted. ${wait.message}` },
        });
      else await this.removeInLane(point.metadata.name, entries);
      if (wait ?? entries[0]) return LOOK_AGAIN;
    }
    return removeFinalizer(context.program.client, recoveryPoints, point, FINALIZERS.recoveryPoint);
  }

  private async removeInLane(name: string, entries: Entry[]): Promise<void> {
    const lane = entries[0] && this.context.rightOfWay.lanes[entries[0].site.id];
    await lane?.tryPass(
      name,
      () => this.controller.add(name),
      () => removeEntries(entries),
    );
  }

  private unreachable({ status }: Point): Problem | undefined {
    const site = this.sites.find(({ name, pointEntries }) => name === status?.cluster && !pointEntries.healthy);
    const advice = 'If it is gone for good, set abandoned on it in the ProtectionZone.';
    return site && { reason: 'ClusterUnreachable', message: `${site.name} does not answer. ${advice}` };
  }

  private async report(point: Point, { cause, ...status }: Standing, lock?: ConditionUpdate): Promise<void> {
    const { client, events } = this.context.program;
    const { generation: observedGeneration, deletionTimestamp } = point.metadata;
    const ready = { type: 'Ready', status: status.phase === 'Ready' && !deletionTimestamp, ...cause };
    const conditions = [ready, ...(lock ? [lock] : [])].reduce(
      (all, update) => setCondition(all, { ...update, observedGeneration }),
      point.status?.conditions,
    );
    await client.updateStatus(recoveryPoints, point, { ...status, conditions });
    if (status.phase === 'Failed' && cause.reason !== findCondition(point, 'Ready')?.reason)
      events.warning(point, cause.reason, cause.message);
  }
}
