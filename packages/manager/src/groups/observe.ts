import {
  peerOf,
  protectionGroups,
  vmKey,
  type ArbitrationRecord,
  type ClusterId,
  type Problem,
  type ProtectionGroup,
  type ProtectionRequest,
} from '@site-recovery/api';
import type { FailoverIntent, Refusal } from '@site-recovery/arbitration';
import type { VirtualMachine } from '@site-recovery/kubevirt';
import { describeErrors, recheck } from '@site-recovery/rules';
import { cachedZoneView } from '../admission/cached-view.ts';
import type { Arbiter } from '../arbitration/arbiter.ts';
import type { ManagerContext } from '../context.ts';
import { whyUnusable } from '../hooks/definition.ts';

export interface SiteFacts {
  id: ClusterId;
  name: string;
  reachable: boolean;
}

export interface MemberFacts {
  name: string;
  namespace: string;
  bootOrder?: number;
  request?: ProtectionRequest;
  record?: ArbitrationRecord;
  /** The active copy is writable. */
  promoted?: boolean;
  refusal?: Refusal;
  sourceVm?: VirtualMachine;
  targetVm?: VirtualMachine;
}

/** A group, seen as a failover in one direction would see it. */
export interface GroupFacts {
  group: ProtectionGroup;
  intent: FailoverIntent;
  source: SiteFacts;
  target: SiteFacts;
  members: MemberFacts[];
  /** A rule that the group breaks, having got past admission. */
  invalid?: Problem;
  /** Why each of its hooks that cannot run, cannot. */
  unusableHooks: string[];
}

export function observeSite({ sites }: ManagerContext, id: ClusterId): SiteFacts {
  return { id, name: sites[id].name, reachable: sites[id].reachable };
}

function brokenRules(context: ManagerContext, group: ProtectionGroup): Problem | undefined {
  // The records say where the members are, so a wrong sourceCluster must not stand in the way of a recovery.
  const errors = recheck(protectionGroups, group, cachedZoneView(context)).filter(
    ({ field }) => field !== 'spec.sourceCluster',
  );
  if (errors.length === 0) return undefined;
  const message = `ProtectionGroup ${group.metadata.name} must be corrected: ${describeErrors(errors)}`;
  return { reason: 'InvalidGroup', message };
}

export function observeGroup(
  context: ManagerContext,
  arbiter: Arbiter,
  group: ProtectionGroup,
  intent: FailoverIntent,
): GroupFacts {
  const source = peerOf(intent.target);
  const members = group.spec.virtualMachines.map(({ name, namespace = '', bootOrder }): MemberFacts => {
    const key = vmKey({ name, namespace });
    const request = context.requestFor({ name, namespace });
    const assessment = request && arbiter.assess(request);
    return {
      name,
      namespace,
      bootOrder,
      request,
      record: assessment?.record,
      promoted: assessment?.promoted,
      refusal: request && arbiter.refusal(request, intent),
      sourceVm: context.sites[source].vms.get(key),
      targetVm: context.sites[intent.target].vms.get(key),
    };
  });
  const hookNames = new Set(group.spec.hooks?.flatMap(({ hookRef }) => hookRef?.name ?? []));
  return {
    group,
    intent,
    source: observeSite(context, source),
    target: observeSite(context, intent.target),
    members,
    invalid: brokenRules(context, group),
    unusableHooks: [...hookNames].flatMap(
      (name) => whyUnusable(name, context.hooks.get({ namespace: context.namespace, name })) ?? [],
    ),
  };
}
