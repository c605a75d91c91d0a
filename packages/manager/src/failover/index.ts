import {
  CLUSTER_IDS,
  failoverRequests,
  FINALIZERS,
  findCluster,
  isInFlight,
  LABELS,
  labelValue,
  vmKey,
  type FailoverRequest,
  type VmReference,
} from '@site-recovery/api';
import { Controller, removeFinalizer, type Cache, type Stored } from '@site-recovery/kube';
import type { Arbiter } from '../arbitration/arbiter.ts';
import type { ManagerContext } from '../context.ts';
import { HookRunner } from '../hooks/runner.ts';
import { tryToBegin } from './begin.ts';
import { report } from './report.ts';
import { Run, type RunParts } from './run.ts';
import { pendingStatus } from './status.ts';
import { takeTurns } from './turns.ts';

/** Hooks call the sites from a worker, so there are enough that a dead site leaves some for the other groups. */
const GROUPS_AT_ONCE = 64;

type Request = Stored<FailoverRequest>;

/** Gives each group's requests their turns. Its key is the group's name, so no two of them are ever worked on at once. */
class Failovers {
  readonly controller: Controller;
  /** By group. */
  private readonly runs = new Map<string, { run: Run; vms: string[] }>();
  private readonly runsByVm = new Map<string, Run>();
  /** By group: the request whose turn it is, and since when. */
  private readonly checking = new Map<string, { uid: string; since: number }>();

  constructor(private readonly shared: Omit<RunParts, 'wake'>) {
    this.controller = new Controller({
      name: 'failover',
      log: shared.context.program.log,
      concurrency: GROUPS_AT_ONCE,
      maxBackoffMs: 2000,
      reconcile: (group) => this.reconcile(group),
    });
  }

  get groupsOnTheMove(): string[] {
    return [...this.runs.keys()];
  }

  wakeVm(vm: VmReference): void {
    const key = vmKey(vm);
    this.runsByVm.get(key)?.members?.wake(key);
  }

  wakeAll(): void {
    for (const [group, { run }] of this.runs) {
      run.members?.wakeAll();
      this.controller.add(group);
    }
  }

  async stop(): Promise<void> {
    await Promise.all(this.groupsOnTheMove.map((group) => this.dropRun(group)));
  }

  private async reconcile(group: string): Promise<void> {
    const { program, failovers } = this.shared.context;
    const requests = failovers.byIndex('group', group);
    const { running, superseded, next, waiting } = takeTurns(requests);
    for (const request of superseded) {
      await (await this.runOf(group, request))?.giveWay(request, running?.metadata.name ?? '');
    }

    if (next) await this.check(group, next);
    else this.checking.delete(group);
    // What has just begun supersedes what was running, which must go no further.
    if (next && failovers.get(next.metadata)?.status?.phase === 'InProgress') return;
    if (running) await (await this.runOf(group, running))?.advance(running);
    else await this.dropRun(group);

    for (const request of waiting) {
      const message = `FailoverRequest ${(running ?? next)?.metadata.name} comes first; only one runs for a group at a time`;
      await report(program, request, pendingStatus(request, { reason: 'AnotherFailoverInFlight', message }));
    }
    for (const request of requests.filter(needsNoUndoing)) {
      await removeFinalizer(program.client, failoverRequests, request, FINALIZERS.failover);
    }
  }

  private check(group: string, request: Request): Promise<void> {
    const { uid } = request.metadata;
    const known = this.checking.get(group);
    const since = known?.uid === uid ? known.since : Date.now();
    this.checking.set(group, { uid, since });
    return tryToBegin(this.partsFor(group), request, Date.now() - since);
  }

  private partsFor(group: string): RunParts {
    const wake = (afterMs?: number): void =>
      afterMs === undefined ? this.controller.add(group) : this.controller.addAfter(group, afterMs);
    return { ...this.shared, wake };
  }

  private async runOf(group: string, request: Request): Promise<Run | undefined> {
    const current = this.runs.get(group)?.run;
    if (current?.uid === request.metadata.uid) return current;
    await this.dropRun(group);
    const zone = this.shared.context.zone();
    const target = zone && findCluster(zone, request.spec.targetCluster);
    if (!target) return undefined;
    const run = new Run(this.partsFor(group), request, target.clusterID);
    const vms = request.status?.virtualMachines?.map(vmKey) ?? [];
    this.runs.set(group, { run, vms });
    for (const vm of vms) this.runsByVm.set(vm, run);
    return run;
  }

  private async dropRun(group: string): Promise<void> {
    const { run, vms = [] } = this.runs.get(group) ?? {};
    this.runs.delete(group);
    for (const vm of vms) if (this.runsByVm.get(vm) === run) this.runsByVm.delete(vm);
    await run?.leaveStep();
  }
}

const needsNoUndoing = (request: Request): boolean =>
  !isInFlight(request) || (request.metadata.deletionTimestamp !== undefined && request.status?.phase !== 'InProgress');

/** Runs FailoverRequests. */
export function startFailover(context: ManagerContext, arbiter: Arbiter): void {
  const hooks = new HookRunner(context);
  const failovers = new Failovers({ context, arbiter, hooks });
  const follow = <T>(cache: Cache<T>, vmOf: (object: Stored<T>) => VmReference): void => {
    cache.onChange((object, old) => {
      const changed = object ?? old;
      if (changed) failovers.wakeVm(vmOf(changed));
    });
  };

  failovers.controller
    .watch(context.failovers, ({ spec }) => spec.protectionGroupRef.name)
    // A changed tierTimeout applies to the step that is running.
    .watch(context.groups, ({ metadata }) => metadata.name)
    .watch(context.zones, () => context.failovers.list().map(({ spec }) => spec.protectionGroupRef.name));
  follow(context.requests, ({ spec }) => spec.virtualMachine);
  context.zones.onChange(() => failovers.wakeAll());
  for (const site of CLUSTER_IDS.map((id) => context.sites[id])) {
    follow(site.resources, ({ metadata }) => metadata);
    follow(site.vms, ({ metadata }) => metadata);
    follow(site.vmis, ({ metadata }) => metadata);
    site.onReachabilityChange(() => failovers.wakeAll());
    site.heartbeats.onChange(() => failovers.wakeAll());
    failovers.controller.watch(hooks.jobs[site.id], ({ metadata }) =>
      failovers.groupsOnTheMove.filter((group) => labelValue(group) === metadata.labels?.[LABELS.hookJob]),
    );
  }

  context.program.run({ run: (signal) => failovers.controller.run(signal).then(() => failovers.stop()) });
}
