// The Check step. It only reads.
import {
  isInFlight,
  testFailovers,
  vmKey,
  peerOf,
  type DrillStatus,
  type Problem,
  type ProtectionGroup,
  type ProtectionZone,
  type TestFailover,
} from '@site-recovery/api';
import { controllerRevisions, keyOf, nodes, pods } from '@site-recovery/kube';
import {
  launcherNodeSelector,
  networkAttachmentDefinitions,
  resolvedMatcher,
  secondaryNetworksOf,
} from '@site-recovery/kubevirt';
import { refusalOf } from '../admission/index.ts';
import type { Arbiter } from '../arbitration/arbiter.ts';
import type { ManagerContext } from '../context.ts';
import { tiersOf } from '../groups/tiers.ts';
import type { Site } from '../sites/site.ts';
import { inTurn } from './in-turn.ts';
import { replicatedVolumes, standbyOn } from './member.ts';
import { testNetworkOf } from './networks.ts';
import { planOf, probeLimit, targetOf, type Member, type Obstacle } from './plan.ts';
import { primaryNetworkProblem } from './primary-network.ts';
import { firstFew } from './progress.ts';
import { misfits, type Candidate, type Instancetype } from './scheduling.ts';
import { readClaim, readStorage, snapshotClassFor } from './storage.ts';

function membersOf(context: ManagerContext, arbiter: Arbiter, group: ProtectionGroup): Member[] {
  const inBootOrder = tiersOf(group.spec.virtualMachines).flatMap(({ members }) => members);
  return inBootOrder.map(({ name, namespace = '', bootOrder }) => {
    const request = context.requestFor({ name, namespace });
    // A request falls back a phase for a stale replica or an unfit node, which the later checks name exactly.
    const isProtected =
      request?.status?.protectedAt && request.status.phase !== 'Failed' && !request.metadata.deletionTimestamp;
    const { record, inSync: isLossless = false } = isProtected ? arbiter.assess(request) : {};
    const target = record && context.sites[peerOf(record.active)];
    const inSync = isLossless && target?.liveReplica(target.resources.get({ name, namespace }))?.inSync === true;
    const hasStandby = target?.vms.get({ name, namespace }) !== undefined;
    return { name, namespace, bootOrder, record, inSync, hasStandby };
  });
}

const about = (vm: Member, site: Site, { reason, message }: Problem): Problem => ({
  reason,
  message: `${vmKey(vm)} on ${site.name}: ${message}`,
});

async function networkProblem(zone: ProtectionZone, target: Site, members: Member[]): Promise<Problem | undefined> {
  const seen = new Set<string>();
  for (const vm of members) {
    const problem = seen.has(vm.namespace) ? undefined : await primaryNetworkProblem(target, vm.namespace);
    if (problem) return about(vm, target, problem);
    seen.add(vm.namespace);
    for (const network of secondaryNetworksOf(standbyOn(target, vm))) {
      const test = testNetworkOf(zone.spec.mappings, target.id, network, vm.namespace);
      if ('reason' in test) return about(vm, target, test);
      if (seen.has(keyOf(test))) continue;
      seen.add(keyOf(test));
      if (await target.client.get(networkAttachmentDefinitions, test)) continue;
      const message = `the test network ${keyOf(test)} does not exist; create that NetworkAttachmentDefinition`;
      return about(vm, target, { reason: 'NoTestNetwork', message });
    }
  }
  return undefined;
}

async function storageProblem(target: Site, members: Member[]): Promise<Problem | undefined> {
  const storage = await readStorage(target);
  for (const vm of members) {
    for (const { backingClaim: name } of replicatedVolumes(target, vm)) {
      const choice = snapshotClassFor(storage, await readClaim(target, { namespace: vm.namespace, name }));
      if (typeof choice !== 'string') return about(vm, target, choice);
    }
  }
  return undefined;
}

async function schedulingProblem(target: Site, members: Member[]): Promise<Problem | undefined> {
  const { client } = target;
  const instancetypes = new Map<Member, Instancetype | undefined>();
  await inTurn(members, async (vm) => {
    const name = resolvedMatcher(standbyOn(target, vm), 'instancetype')?.revisionName;
    const revision =
      name === undefined ? undefined : await client.get(controllerRevisions, { namespace: vm.namespace, name });
    instancetypes.set(vm, (revision?.data as { spec?: Instancetype } | undefined)?.spec);
  });
  const allNodes = await client.list(nodes);
  const served = allNodes.map(({ metadata }) => metadata.name).filter((name) => target.heartbeats.isLive(name));
  const candidates = members.map((vm): Candidate => {
    const [standby, instancetype] = [standbyOn(target, vm), instancetypes.get(vm)];
    const { placement, mobility } = target.resources.get(vm)?.status ?? {};
    const node = placement?.node;
    const isMobile = mobility && target.heartbeats.isLive(node) && !target.heartbeats.obstacleToSharing;
    return {
      vm: vmKey(vm),
      node,
      otherNodes: isMobile ? served.filter((name) => name !== node) : [],
      spec: { ...standby.spec.template.spec, nodeSelector: launcherNodeSelector(standby, instancetype) },
      instancetype,
    };
  });
  const unfinished = await client.list(pods, { fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' });
  const found = misfits(candidates, allNodes, unfinished);
  if (found.length === 0) return undefined;
  return {
    reason: 'WouldNotFit',
    message: `${firstFew(found)}. Make room on ${target.name}, or a failover will leave it unscheduled.`,
  };
}

/** Resolves to the drill's plan, or to what stands in its way. */
export async function check(
  context: ManagerContext,
  arbiter: Arbiter,
  drill: TestFailover,
): Promise<DrillStatus | Obstacle> {
  const startedAt = Date.now();
  const lasting = (problem: Problem): Obstacle => ({ ...problem, transient: false });
  const { name } = drill.spec.protectionGroupRef;
  const [zone, group] = [context.zone(), context.groups.get({ namespace: context.namespace, name })];
  // Its cache may be a moment behind that of the drills.
  if (!group)
    return { reason: 'GroupNotFound', message: `ProtectionGroup "${name}" not found; create it`, transient: true };
  if (!zone) return { reason: 'NoZone', message: 'This namespace has no ProtectionZone', transient: true };
  const members = membersOf(context, arbiter, group);
  const invalid = refusalOf(context, testFailovers, drill) ?? probeLimit(drill, members);
  if (invalid) return lasting(invalid);
  const failover = context.failovers.byIndex('group', name).find(isInFlight)?.metadata.name;
  if (failover)
    return lasting({
      reason: 'FailoverInFlight',
      message: `FailoverRequest ${failover} is in flight; run the drill again afterwards`,
    });
  const targetId = targetOf(members);
  if (typeof targetId !== 'string') return targetId;

  const target = context.sites[targetId];
  const problem = (await networkProblem(zone, target, members)) ?? (await storageProblem(target, members));
  if (problem) return lasting(problem);
  const { schedulingCheck = 'Fail' } = drill.spec;
  const misfit = schedulingCheck === 'Skip' ? undefined : await schedulingProblem(target, members);
  if (misfit && schedulingCheck === 'Fail') return lasting(misfit);
  return {
    ...planOf(drill, members, startedAt, Date.now()),
    sourceCluster: context.sites[peerOf(targetId)].name,
    targetCluster: target.name,
    warnings: misfit && [misfit.message],
  };
}
