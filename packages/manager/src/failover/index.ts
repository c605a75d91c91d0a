import {
  CLUSTER_IDS,
  failoverRequests,
  FINALIZERS,
  findCluster,
  isInFlight,
  LABELS,
  labelValue,
  subjectNameOf,
  vmKey,
  type FailoverRequest,
  type VmReference,
} from '@site-recovery/api';
import { Controller, removeFinalizer, type Cache, type Stored } from '@site-recovery/kube';
import type { ManagerContext } from '../context.ts';
import { HookRunner } from '../hooks/runner.ts';
import type { Inspector } from '../verdict/observe.ts';
import type { Standbys } from '../protection/index.ts';
import { endUnbegun, tryToBegin } from './begin.ts';
import { report } from './report.ts';
import { groupsHeldBy, rivalsOf } from './rivals.ts';
import { Run, type RunParts } from './run.ts';
import { pendingStatus } from './status.ts';
import { turnOf, withdrawalOf } from './turns.ts';

/** Hooks call the sites from a worker, so there are enough that a dead site leaves some for the other requests. */
const REQUESTS_AT_ONCE = 64;
const LOOK_AGAIN_MS = 50;

type Request = Stored<FailoverRequest>;

/** Gives requests their turns. Its keys are their names. */
class Failovers {
  readonly controller: Controller;
  private readonly context: ManagerContext;
  private readonly runs = new Map<string, { run: Run; vms: string[] }>();
  private readonly runsByVm = new Map<string, Set<Run>>();
  /** Since when it has been each pending request's turn. */
  private readonly checking = new Map<string, { uid: string; since: number }>();
  /** The groups of the requests whose beginning is being written. */
  private readonly beginning = new Set<string>();

  constructor(private readonly shared: Omit<RunParts, 'wake'>) {
    this.context = shared.inspector.context;
    this.controller = new Controller({
      name: 'failover',
      log: this.context.program.log,
      concurrency: REQUESTS_AT_ONCE,
      maxBackoffMs: 2000,
      reconcile: (name) => this.reconcile(name),
    });
  }

  get running(): Request[] {
    return [...this.runs.keys()].flatMap((name) => this.latest(name) ?? []);
  }

  wakeVm(key: string): void {
    for (const run of this.runsByVm.get(key) ?? []) run.wakeVm(key);
  }

  wakeAll(): void {
    for (const [name, { run }] of this.runs) {
      run.wakeAll();
      this.controller.add(name);
    }
  }

  async stop(): Promise<void> {
    await Promise.all([...this.runs.keys()].map((name) => this.dropRun(name)));
  }

  private latest(name: string): Request | undefined {
    return this.context.failovers.get({ namespace: this.context.namespace, name });
  }

  private async reconcile(name: string): Promise<void> {
    const { program } = this.context;
    const request = this.latest(name);
    if (request?.status?.phase === 'InProgress') return this.carryOn(request);
    await this.dropRun(name);
    if (!request || !isInFlight(request) || request.metadata.deletionTimestamp) {
      this.checking.delete(name);
      return request && removeFinalizer(program.client, failoverRequests, request, FINALIZERS.failover);
    }
    const withdrawal = withdrawalOf(request);
    if (withdrawal) return endUnbegun(this.partsFor(name), request, 'Failed', withdrawal);
    const turn = turnOf(request, rivalsOf(this.context, request));
    if (turn.type !== 'wait') return this.check(request);
    this.checking.delete(name);
    const message = `FailoverRequest ${turn.other.metadata.name} comes first; only one runs for a group at a time`;
    return report(program, request, pendingStatus(request, { reason: 'AnotherFailoverInFlight', message }));
  }

  private async carryOn(request: Request): Promise<void> {
    this.checking.delete(request.metadata.name);
    const run = await this.runOf(request);
    const turn = turnOf(request, rivalsOf(this.context, request));
    if (turn.type === 'giveWay') await run?.giveWay(request, turn.other);
    if (turn.type === 'run') await run?.advance(request);
  }

  private check(request: Request): Promise<void> {
    const { name, uid } = request.metadata;
    const known = this.checking.get(name);
    const since = known?.uid === uid ? known.since : Date.now();
    this.checking.set(name, { uid, since });
    return tryToBegin(this.partsFor(name), request, Date.now() - since, async (begin) => {
      const latest = this.latest(name);
      if (latest?.metadata.uid !== uid || latest.status?.phase !== request.status?.phase || withdrawalOf(latest))
        return;
      const groups = groupsHeldBy(this.context, latest);
      if (
        groups.some((group) => this.beginning.has(group)) ||
        turnOf(latest, rivalsOf(this.context, latest)).type !== 'check'
      )
        return this.controller.addAfter(name, LOOK_AGAIN_MS);
      for (const group of groups) this.beginning.add(group);
      await begin(latest).finally(() => groups.forEach((group) => this.beginning.delete(group)));
    });
  }

  private partsFor(name: string): RunParts {
    const wake = (afterMs?: number): void =>
      afterMs === undefined ? this.controller.add(name) : this.controller.addAfter(name, afterMs);
    return { ...this.shared, wake };
  }

  private async runOf(request: Request): Promise<Run | undefined> {
    const { name, uid } = request.metadata;
    const current = this.runs.get(name)?.run;
    if (current?.uid === uid) return current;
    await this.dropRun(name);
    const zone = this.context.zone();
    const target = zone && findCluster(zone, request.spec.targetCluster);
    if (!target) return undefined;
    const run = new Run(this.partsFor(name), request, target.clusterID);
    const vms = request.status?.virtualMachines?.map(vmKey) ?? [];
    this.runs.set(name, { run, vms });
    for (const vm of vms) this.runsByVm.set(vm, (this.runsByVm.get(vm) ?? new Set<Run>()).add(run));
    return run;
  }

  private async dropRun(name: string): Promise<void> {
    const { run, vms = [] } = this.runs.get(name) ?? {};
    if (!run) return;
    this.runs.delete(name);
    for (const vm of vms)
      if (this.runsByVm.get(vm)?.delete(run) && !this.runsByVm.get(vm)?.size) this.runsByVm.delete(vm);
    await run.leaveSteps();
  }
}

const nameOf = ({ metadata }: Request): string => metadata.name;

/** Runs FailoverRequests. */
export function startFailover(inspector: Inspector, standbys: Standbys): void {
  const { context } = inspector;
  const hooks = new HookRunner(context);
  const failovers = new Failovers({ inspector, hooks, standbys });
  const follow = <T>(cache: Cache<T>, vmOf: (object: Stored<T>) => VmReference): void => {
    cache.onChange((object, old) => {
      const changed = object ?? old;
      if (changed) failovers.wakeVm(vmKey(vmOf(changed)));
    });
  };
  const inFlight = (): string[] => context.failovers.list().filter(isInFlight).map(nameOf);

  failovers.controller
    .watch(context.failovers, (request) => [request, ...rivalsOf(context, request)].map(nameOf))
    // A changed tierTimeout applies to the step that is running.
    .watch(context.groups, ({ metadata }) =>
      context.failovers.byIndex('group', metadata.name).filter(isInFlight).map(nameOf),
    )
    .watch(context.zones, inFlight);
  context.plans.onSpecChange(() => inFlight().forEach((name) => failovers.controller.add(name)));
  follow(context.requests, ({ spec }) => spec.virtualMachine);
  context.zones.onChange(() => failovers.wakeAll());
  for (const site of CLUSTER_IDS.map((id) => context.sites[id])) {
    follow(site.resources, ({ metadata }) => metadata);
    follow(site.vms, ({ metadata }) => metadata);
    follow(site.vmis, ({ metadata }) => metadata);
    site.refusedMirrors.onChange((vm) => failovers.wakeVm(vm));
    site.onReachabilityChange(() => failovers.wakeAll());
    site.heartbeats.onChange(() => failovers.wakeAll());
    failovers.controller.watch(hooks.jobs[site.id], ({ metadata }) =>
      failovers.running
        .filter((request) => labelValue(subjectNameOf(request)) === metadata.labels?.[LABELS.hookJob])
        .map(nameOf),
    );
  }

  context.program.run({ run: (signal) => failovers.controller.run(signal).then(() => failovers.stop()) });
}
