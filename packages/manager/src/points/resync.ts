// Takes the point that a replica asks for before a resync, and drops it once that has ended.
import {
  currentReplica,
  isLockedAt,
  pointEntries,
  recoveryPoints,
  vmKey,
  type DrbdResource,
  type ReplicaReport,
  type ResyncPoint,
} from '@site-recovery/api';
import {
  Controller,
  errorMessage,
  keyOf,
  type KubeObject,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import { capturableDefinitionOn } from '../capture/definition.ts';
import { CaptureFailure, lastingCauseOf } from '../capture/failure.ts';
import { matchesItsStandby } from '../capture/replica.ts';
import type { ManagerContext } from '../context.ts';
import type { Site } from '../sites/site.ts';
import { swapSpecFields } from '../sites/spec-swap.ts';
import { completeEntry, entryIn, entryOf, groupOf, progressIn, writeEntry, type Entry } from './entries.ts';
import { disksLeftBehind, hasCaughtUp, hasOutlastedClaims, isTakenOf } from './outlived.ts';
import { readClaims, removeEntries, snapshotAtRest } from './site-objects.ts';
import { useOf } from './users.ts';

const LOOK_AGAIN_MS = 100;
const RETRY_MS = 2000;
/** No watch tells of the end of a lock, or of a claim that has none of our labels. */
const UNWATCHED_MS = 60_000;

function vmOf({ metadata }: KubeObject): string | undefined {
  const entry = pointEntries.read(metadata);
  return entry?.trigger === 'BeforeResync' ? vmKey(entry.vm) : undefined;
}

function claimsOf({ metadata }: KubeObject): string[] | undefined {
  const entry = pointEntries.read(metadata);
  return entry?.disks.map(({ claim: name }) => keyOf({ namespace: entry.vm.namespace, name }));
}

const resyncEntriesOf = (site: Site, vm: string): Entry[] =>
  site.pointEntries.byIndex('resync', vm).map((secret) => entryIn(site, secret));

class ResyncPoints {
  /** By VM: what last kept its point from being taken. */
  private readonly troubles = new Map<string, string>();

  constructor(
    private readonly context: ManagerContext,
    private readonly site: Site,
  ) {}

  async reconcile(key: string): Promise<ReconcileResult> {
    const { site } = this;
    if (!site.reachable || !site.pointEntries.healthy || site.abandoned) return undefined;
    const resource = site.resources.get(key);
    const name = currentReplica(resource)?.awaitsPoint;
    if (resource && name && resource.spec.resyncPoint?.name !== name) return this.answer(resource, name);
    const waits = await Promise.all(resyncEntriesOf(site, key).map((entry) => this.tend(entry, resource)));
    const soonest = Math.min(...waits.map((ms) => ms ?? Infinity));
    return soonest === Infinity ? undefined : { requeueAfterMs: soonest };
  }

  /** Tells of a resync that has no point, once for each. */
  notice({ metadata, spec }: DrbdResource, report: ReplicaReport | undefined, before: ReplicaReport | undefined): void {
    const point = report?.resyncPoint;
    const isWaived = point && !point.takenAt && point.name !== before?.resyncPoint?.name;
    const hasSlipped = !point && spec.record?.active !== spec.site && isResyncing(report) && wasWhole(before);
    const request = this.context.requestFor(metadata);
    if (!(isWaived || hasSlipped) || !request || this.context.zone()?.spec.replication?.resyncPointTimeoutSeconds === 0)
      return;
    const cause =
      this.troubles.get(keyOf(metadata)) ?? (isWaived ? 'none was taken in time' : 'the copies connected first');
    this.troubles.delete(keyOf(metadata));
    const message = `The replica on ${this.site.name} is resynced with no recovery point, and cannot be started until that has ended: ${cause}`;
    this.context.program.events.warning(request, 'ResyncWithoutPoint', message);
  }

  private async answer(resource: DrbdResource, name: string): Promise<ReconcileResult> {
    const key = keyOf(resource.metadata);
    let resyncPoint: ResyncPoint = { name };
    try {
      const entry = entryOf(this.site, name, resource.metadata) ?? (await this.begin(resource, name));
      await snapshotAtRest(entry);
      const { stage, error } = progressIn(entry);
      if (error) throw new Error(`a snapshot failed: ${error}`);
      if (stage === 'Requested') return { requeueAfterMs: LOOK_AGAIN_MS };
      resyncPoint = { name, takenAt: new Date().toISOString() };
      this.troubles.delete(key);
    } catch (error) {
      this.troubles.set(key, errorMessage(error));
      // The agent gives up by itself.
      if (!lastingCauseOf(error)) return { requeueAfterMs: RETRY_MS };
    }
    return swapSpecFields(this.site, resource, { resyncPoint });
  }

  private async begin({ metadata }: DrbdResource, point: string): Promise<Entry> {
    const { site } = this;
    if (!matchesItsStandby(site, metadata))
      throw new CaptureFailure({
        reason: 'DisksChanging',
        message: "the standby does not have the replica's disks yet",
      });
    const definition = await capturableDefinitionOn(site, metadata);
    return writeEntry(site, { point, group: groupOf(this.context, metadata), trigger: 'BeforeResync' }, definition);
  }

  /** Resolves to when to look again. The point counts only once the agent has vouched for it. */
  private async tend(entry: Entry, resource: Stored<DrbdResource> | undefined): Promise<number | undefined> {
    const { context } = this;
    const { resyncPoint } = resource?.status?.replica ?? {};
    if (!entry.takenAt && resyncPoint?.name === entry.point && resyncPoint.takenAt) {
      if (progressIn(entry).stage !== 'Ready') return RETRY_MS;
      await completeEntry(entry, { takenAt: resyncPoint.takenAt, consistency: 'Crash' });
    }
    if (useOf(context, entry.point)) return entry.takenAt && resyncPoint?.name !== entry.point ? RETRY_MS : undefined;
    if (isTakenOf(entry, resource) && entry.takenAt && !hasCaughtUp(entry, resource)) return undefined;
    const claimsLeftBehind = await readClaims({ ...entry, disks: disksLeftBehind(entry, resource) });
    // An unfinished one too: its snapshots may have been cut in time, and been slow to turn ready.
    if (!hasOutlastedClaims(entry, claimsLeftBehind)) return UNWATCHED_MS;
    const listed = context.points.get({ namespace: context.namespace, name: entry.point });
    if ([entry, listed?.spec].some((each) => isLockedAt(each?.lockedUntil, Date.now()))) return UNWATCHED_MS;
    await (listed ? context.program.client.delete(recoveryPoints, listed.metadata) : removeEntries([entry]));
    return undefined;
  }
}

const isResyncing = (report: ReplicaReport | undefined): boolean =>
  report?.volumes.some(({ number, disk }) => disk === 'Inconsistent' && report.wholeVolumes?.includes(number)) ?? false;

const wasWhole = (report: ReplicaReport | undefined): boolean =>
  report?.connection !== 'Connected' && !isResyncing(report);

export function resyncController(context: ManagerContext, site: Site): Controller {
  const points = new ResyncPoints(context, site);
  const controller = new Controller({
    name: `resync-points-${site.id}`,
    log: context.program.log,
    concurrency: 8,
    // The link is mostly still down, and frozen VMs wait for their grants.
    priorityOf: () => 'low',
    reconcile: (key) => points.reconcile(key),
  });
  const isConcerned = ({ metadata, status }: DrbdResource): boolean =>
    status?.replica?.awaitsPoint !== undefined || resyncEntriesOf(site, keyOf(metadata)).length > 0;
  const keyIfConcerned = (resource: DrbdResource): string | undefined =>
    isConcerned(resource) ? keyOf(resource.metadata) : undefined;
  site.pointEntries.addIndex('resync', vmOf);
  site.pointEntries.addIndex('resyncClaim', (secret) => vmOf(secret) && claimsOf(secret));
  const vmsWithPointOf = ({ metadata }: KubeObject): string[] =>
    site.pointEntries.byIndex('resyncClaim', keyOf(metadata)).flatMap((secret) => vmOf(secret) ?? []);
  site.resources.onChange(
    (resource, old) => resource && old && points.notice(resource, resource.status?.replica, old.status?.replica),
  );
  const wakeAll = (): void => {
    for (const key of [...site.resources.list().map(keyIfConcerned), ...site.pointEntries.list().map(vmOf)])
      if (key) controller.add(key);
  };
  site.onReachabilityChange(wakeAll);
  site.pointEntries.onHealthChange(wakeAll);
  context.zones.onSpecChange(wakeAll);
  return controller
    .watch(site.resources, keyIfConcerned)
    .watch(site.pointEntries, vmOf)
    .watch(site.claims, vmsWithPointOf)
    .watch(site.keptClaims, vmsWithPointOf);
}
