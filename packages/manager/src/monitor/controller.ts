import {
  DEFAULT_POLLING_INTERVAL_SECONDS,
  derivedName,
  LABELS,
  labelValue,
  protectionGroups,
  replicationGroupStatuses,
  replicationStatusName,
  rpoEvents,
  vmKey,
  vmsOf,
  type ProtectionGroup,
  type ReplicationGroupStatus,
  type RpoEvent,
} from '@site-recovery/api';
import {
  Controller,
  ownerReference,
  urgency,
  whenAborted,
  type Cache,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import type { Arbiter } from '../arbitration/arbiter.ts';
import type { ManagerContext } from '../context.ts';
import { eventRetentionOf } from '../history/events.ts';
import { groupStatusOf, writeDueAt } from './group-status.ts';
import { exposeMetrics } from './metrics.ts';
import { verdictOn } from './observe.ts';
import { decideOutage, expiredEvents, type EventRecord } from './outage.ts';

/** A manager that has just started has yet to hear from the sites, which is not their silence. */
const FIRST_CONTACT_MS = 5000;
/** Changes are gathered for this long, so that a large group is not judged and written once for each member. */
const GATHER_MS = 20;
const GATHER_MS_PER_VM = 1;

const groupOf = ({ spec }: RpoEvent | ReplicationGroupStatus): string => spec.protectionGroupRef.name;

/** Its keys are the names of groups. */
class Monitor {
  private readonly controller: Controller;
  private readonly statuses: Cache<ReplicationGroupStatus>;
  private readonly events: Cache<RpoEvent>;
  private readonly startedAt = Date.now();

  constructor(
    private readonly context: ManagerContext,
    private readonly arbiter: Arbiter,
  ) {
    const { program, namespace, groups, requests, sites } = context;
    this.statuses = program.cache(replicationGroupStatuses, { namespace });
    this.events = program.cache(rpoEvents, { namespace, indexes: { group: groupOf } });
    this.controller = new Controller({ name: 'monitor', log: program.log, reconcile: (name) => this.reconcile(name) })
      .watch(groups, ({ metadata }) => metadata.name)
      .watch(this.events, groupOf);
    this.statuses.onChange((status, old) => {
      const changed = status ?? old;
      if (changed) this.wake(groupOf(changed));
    });
    requests.onChange((request, old) => this.wakeVm((request ?? old)?.spec.virtualMachine));
    for (const site of Object.values(sites)) {
      site.resources.onChange((resource, old) => this.wakeVm((resource ?? old)?.metadata));
      site.heartbeats.onChange((node) =>
        site.resources.byIndex('node', node).forEach(({ metadata }) => this.wakeVm(metadata)),
      );
      site.onReachabilityChange(() => groups.list().forEach(({ metadata }) => this.wake(metadata.name)));
    }
    exposeMetrics(context, arbiter, this.statuses);
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.race([Promise.all([this.statuses.synced, this.events.synced]), whenAborted(signal)]);
    await this.controller.run(signal);
  }

  private wakeVm(vm: { name: string; namespace?: string } | undefined): void {
    for (const { metadata } of vm ? this.context.groups.byIndex('vm', vmKey(vm)) : []) this.wake(metadata.name);
  }

  private wake(name: string): void {
    const size = vmsOf(this.context.groups.get({ namespace: this.context.namespace, name })).length;
    this.controller.addAfter(name, urgency.gatherMs(GATHER_MS + GATHER_MS_PER_VM * size));
  }

  private async reconcile(name: string): Promise<ReconcileResult> {
    const { program, namespace, groups } = this.context;
    const group = groups.get({ namespace, name });
    const stored = this.statuses.get({ namespace, name: replicationStatusName(name) });
    const owner = stored?.metadata.ownerReferences?.find(({ kind }) => kind === protectionGroups.kind);
    // One that was made by hand has no owner, but must not go on showing the last health of a group that is gone.
    const isOrphan = owner ? owner.uid !== group?.metadata.uid : !group && stored?.status?.updatedAt !== undefined;
    if (stored && isOrphan) {
      await program.client.delete(replicationGroupStatuses, stored.metadata, {
        preconditions: { uid: stored.metadata.uid },
      });
      return undefined;
    }
    const deadlines = group && !group.metadata.deletionTimestamp ? await this.report(group, stored) : [];
    const zone = this.context.zone();
    // Without the zone, its retention is not known.
    const events = zone ? this.events.byIndex('group', name) : [];
    const { expired, deadline } = expiredEvents(events, !!group, Date.now(), eventRetentionOf(zone?.spec.history));
    for (const { metadata } of expired) await program.client.delete(rpoEvents, metadata);
    const next = Math.min(...[...deadlines, deadline].filter((time) => time !== undefined));
    return Number.isFinite(next) ? { requeueAfterMs: next - Date.now() } : undefined;
  }

  /** Resolves to the times at which to look again. */
  private async report(
    group: Stored<ProtectionGroup>,
    existing: Stored<ReplicationGroupStatus> | undefined,
  ): Promise<(number | undefined)[]> {
    // Its reference names the namespace of a member, and cannot be changed.
    if (!existing && vmsOf(group).length === 0) return [];
    const stored = existing ?? (await this.createStatus(group));
    const members = vmsOf(group).map((vm) => verdictOn(this.context, this.arbiter, vm));
    const now = Date.now();
    const contactDue = this.startedAt + FIRST_CONTACT_MS;
    if (now < contactDue && members.some(({ state }) => state === 'Unknown')) return [contactDue];

    const before = stored.status ?? {};
    const history = this.events.byIndex('group', group.metadata.name).map(({ spec }) => spec);
    const { event, outage, deadline } = decideOutage(members, history, before.outage, now);
    const status = { ...groupStatusOf(members, before, stored.metadata.generation, now), outage };
    const dueAt = writeDueAt(
      before,
      status,
      (stored.spec.pollingIntervalSeconds ?? DEFAULT_POLLING_INTERVAL_SECONDS) * 1000,
    );
    const isDue = dueAt !== undefined && now >= dueAt;
    try {
      if (event) await this.record(group, event);
    } finally {
      // An event that cannot be created must not leave a broken group showing as Healthy.
      if (isDue) await this.context.program.client.updateStatus(replicationGroupStatuses, stored, status);
    }
    return [deadline, isDue ? undefined : dueAt];
  }

  private createStatus(group: Stored<ProtectionGroup>): Promise<Stored<ReplicationGroupStatus>> {
    const { metadata, protectionGroupRef } = this.partsFor(group, replicationStatusName(group.metadata.name));
    return this.context.program.client.create(replicationGroupStatuses, {
      metadata: { ...metadata, ownerReferences: [ownerReference(protectionGroups, group)] },
      // Admission lets no other protocol in.
      spec: { protectionGroupRef, replicationProtocol: 'C', pollingIntervalSeconds: DEFAULT_POLLING_INTERVAL_SECONDS },
    });
  }

  /** The name follows from the episode, so the API server refuses a second event for it. An audit record has no owner. */
  private async record(group: Stored<ProtectionGroup>, event: EventRecord): Promise<void> {
    const { client, events } = this.context.program;
    const isLoss = event.type === 'RedundancyLost';
    const name = derivedName(group.metadata.name, String(event.episode), isLoss ? 'lost' : 'restored');
    const { metadata, protectionGroupRef } = this.partsFor(group, name);
    await client.create(rpoEvents, { metadata, spec: { protectionGroupRef, ...event } });
    events[isLoss ? 'warning' : 'normal'](group, event.type ?? '', event.message ?? '');
  }

  private partsFor(
    group: ProtectionGroup,
    name: string,
  ): { metadata: RpoEvent['metadata']; protectionGroupRef: RpoEvent['spec']['protectionGroupRef'] } {
    const { metadata } = group;
    return {
      metadata: { name, namespace: metadata.namespace, labels: { [LABELS.group]: labelValue(metadata.name) } },
      protectionGroupRef: { name: metadata.name, namespace: vmsOf(group)[0]?.namespace ?? metadata.namespace },
    };
  }
}

export function startMonitor(context: ManagerContext, arbiter: Arbiter): void {
  context.program.run(new Monitor(context, arbiter));
}
