// Lays out all that a request will do. The plan goes into its status first, so that any manager can carry it on.
import {
  vmKey,
  type FailoverStep,
  type HookMoment,
  type HookRun,
  type ProtectionGroup,
  type VmProgress,
} from '@site-recovery/api';
import { runPolicyOf } from '@site-recovery/kubevirt';
import { isOnTarget, standbyFault, summarize } from '../groups/obstacles.ts';
import type { MemberFacts } from '../groups/observe.ts';
import type { CheckFacts } from './check.ts';
import { tierSteps, type Plan } from './steps.ts';

type GroupHook = NonNullable<ProtectionGroup['spec']['hooks']>[number];

interface PlacedHook {
  step: FailoverStep;
  tier: number;
  runs: HookRun[];
}

export function membersOfHook(hook: GroupHook | undefined, vms: VmProgress[]): VmProgress[] {
  const named = new Set(hook?.vms?.map(vmKey));
  return named.size > 0 ? vms.filter((vm) => named.has(vmKey(vm))) : vms;
}

function enrol(member: MemberFacts, facts: CheckFacts): VmProgress {
  const { name, namespace, bootOrder, record, sourceVm, targetVm } = member;
  const stays = isOnTarget(member, facts);
  const current = stays || facts.intent.mode === 'unplanned' ? targetVm : sourceVm;
  return {
    name,
    namespace,
    tier: bootOrder || undefined,
    epoch: record?.epoch ?? 0,
    stays: stays || undefined,
    manualStart: (current && runPolicyOf(current).started) || undefined,
    state: 'Pending',
  };
}

/** How a run stands before it starts. What succeeded for the failed request that this one finishes is not repeated. */
function outset(run: HookRun, { intent, source, unfinished }: CheckFacts): HookRun {
  if (run.when === 'PreStop' && intent.mode === 'unplanned') {
    return { ...run, state: 'Skipped', message: `an unplanned failover runs nothing on ${source.name}` };
  }
  const earlier = unfinished?.status?.hooks?.find((other) =>
    (['hook', 'name', 'when', 'namespace'] as const).every((field) => other[field] === run[field]),
  );
  if (earlier?.state !== 'Succeeded') return run;
  return { ...earlier, message: earlier.message ?? `it ran for FailoverRequest ${unfinished?.metadata.name}` };
}

/** A hook runs before the first of its VMs stops or starts, or after the last of them is ready. */
function placeHook(hook: GroupHook, index: number, vms: VmProgress[], facts: CheckFacts): PlacedHook[] {
  const { when = 'PostStart', hookRef } = hook;
  const members = membersOfHook(hook, vms).filter(({ stays }) => when !== 'PreStop' || !stays);
  if (!hookRef || members.length === 0) return [];
  const cluster = (when === 'PreStop' ? facts.source : facts.target).name;
  const runs = [...new Set(members.map(({ namespace }) => namespace))].map((namespace) =>
    outset({ hook: index, name: hookRef.name, when, cluster, namespace, state: 'Pending' }, facts),
  );
  const tiers = members.map(({ tier = 0 }) => tier);
  const state = runs.some((run) => run.state === 'Pending') ? 'Pending' : 'Skipped';
  const tier = when === 'PreStart' ? Math.min(...tiers) : Math.max(...tiers);
  return [{ step: { name: when, hook: index, state }, tier, runs }];
}

function warningsOf(facts: CheckFacts, runs: HookRun[]): string[] {
  const { intent, source, members, unusableHooks } = facts;
  if (intent.mode === 'planned') return [];
  const standbys = members.flatMap((member) => {
    const message = standbyFault(member);
    return message
      ? [{ vm: vmKey(member), problem: { reason: '', message: `its standby may be out of date: ${message}` } }]
      : [];
  });
  return [
    runs.some(({ state }) => state === 'Skipped') ? `PreStop hooks are skipped, as ${source.name} counts as lost` : [],
    summarize(standbys)?.message ?? [],
    unusableHooks,
  ].flat();
}

export function planFor(facts: CheckFacts, now: string): Plan {
  const vms = facts.members.map((member) => enrol(member, facts));
  const leaving = vms.filter(({ stays }) => !stays);
  const hooks = (facts.group.spec.hooks ?? []).flatMap((hook, index) => placeHook(hook, index, vms, facts));
  const hooksAt = (when: HookMoment, at?: number): FailoverStep[] =>
    hooks.filter(({ step, tier }) => step.name === when && tier === (at ?? tier)).map(({ step }) => step);

  const leave: FailoverStep[] =
    facts.intent.mode === 'unplanned'
      ? [...hooksAt('PreStop'), { name: 'TakeOver', state: 'Pending' }]
      : [
          ...tierSteps('Stop', leaving)
            .reverse()
            .flatMap((stop) => [...hooksAt('PreStop', stop.tier), stop]),
          { name: 'Demote', state: 'Pending' },
          { name: 'Promote', state: 'Pending' },
        ];
  const arrive = tierSteps('Start', vms).flatMap((start) => [
    ...hooksAt('PreStart', start.tier),
    start,
    ...hooksAt('PostStart', start.tier),
  ]);
  const runs = hooks.flatMap((hook) => hook.runs);
  return {
    phase: 'InProgress',
    startedAt: now,
    sourceCluster: facts.source.name,
    targetCluster: facts.target.name,
    warnings: warningsOf(facts, runs),
    steps: [
      { name: 'Check', state: 'Succeeded', startedAt: now, finishedAt: now },
      ...(leaving.length > 0 ? leave : []),
      ...arrive,
    ],
    virtualMachines: vms,
    hooks: runs,
  };
}
