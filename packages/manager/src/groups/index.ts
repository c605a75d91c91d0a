import { CLUSTER_IDS, groupNamesOf, groupsActedOn, vmKey, vmsOf, type ProtectionGroup } from '@site-recovery/api';
import { Controller, urgency, type Cache, type Stored } from '@site-recovery/kube';
import type { Inspector } from '../verdict/observe.ts';
import { refreshGroup, refreshPlan } from './refresh.ts';

/** A verdict reads every member, so the more there are, the longer their changes are gathered first. */
export const gatherMs = (members: number): number => 50 + members;

/** Keeps the status of each group and plan: where it is, whether it can fail over now, and its last good drill. */
export function startGroups(inspector: Inspector): void {
  const { context } = inspector;
  const { program, namespace, groups, plans } = context;
  const forGroups = new Controller({
    name: 'group',
    log: program.log,
    reconcile: (name) => refreshGroup(inspector, name),
  });
  const forPlans = new Controller({
    name: 'plan',
    log: program.log,
    reconcile: (name) => refreshPlan(inspector, name),
  });
  const sizeOf = (name: string): number => vmsOf(groups.get({ namespace, name })).length;
  const delayFor = (names: string[]): number =>
    urgency.gatherMs(gatherMs(names.reduce((sum, name) => sum + sizeOf(name), 0)));
  const plansSoon = (group: string): void => {
    for (const plan of plans.byIndex('group', group))
      forPlans.addAfter(plan.metadata.name, delayFor(groupNamesOf(plan)));
  };
  const soon = ({ metadata }: ProtectionGroup): void => {
    forGroups.addAfter(metadata.name, delayFor([metadata.name]));
    plansSoon(metadata.name);
  };
  const all = (): void => groups.list().forEach(soon);
  const soonFor = (vm: string): void => groups.byIndex('vm', vm).forEach(soon);
  const follow = <T>(cache: Cache<T>, wake: (object: Stored<T>) => void): unknown =>
    cache.onChange((object, old) => wake((object ?? old) as Stored<T>));

  forGroups
    .watch(groups, ({ metadata }) => metadata.name)
    .watch(context.failovers, groupsActedOn)
    .watch(context.drills, groupsActedOn);
  forPlans
    .watch(plans, ({ metadata }) => metadata.name)
    .watch(context.drills, ({ spec }) => spec.recoveryPlanRef?.name);
  follow(groups, ({ metadata }) => plansSoon(metadata.name));
  follow(context.points, ({ spec }) => {
    const { name } = spec.protectionGroupRef;
    forGroups.addAfter(name, delayFor([name]));
  });
  // A group that lets go of a VM frees another that lists it too.
  groups.onSpecChange((_group, old) => old && all());
  context.zones.onChange(all);
  context.hooks.onChange(all);
  inspector.shortages.onChange(all);
  inspector.gaps.onChange(all);
  follow(context.requests, ({ spec }) => soonFor(vmKey(spec.virtualMachine)));
  for (const site of CLUSTER_IDS.map((id) => context.sites[id])) {
    follow(site.resources, ({ metadata }) => soonFor(vmKey(metadata)));
    follow(site.vms, ({ metadata }) => soonFor(vmKey(metadata)));
    follow(site.quotas, ({ metadata }) =>
      site.vms.byIndex('namespace', metadata.namespace ?? '').forEach((vm) => soonFor(vmKey(vm.metadata))),
    );
    site.refusedTrials.onChange(soonFor);
    site.hookAccounts.onChange(all);
    site.onReachabilityChange(all);
    site.heartbeats.onChange(all);
  }
  program.run(forGroups);
  program.run(forPlans);
}
