// Whether a drill may begin, and its plan if so.
import {
  MAX_PROBE_RUNS,
  peerOf,
  vmKey,
  type ClusterId,
  type DrillStatus,
  type DrillStep,
  type Problem,
  type TestFailover,
} from '@site-recovery/api';
import { tiersOf } from '../groups/tiers.ts';
import { sandboxName } from './names.ts';
import { probesFor } from './probes/batches.ts';
import { firstFew, timeOf } from './progress.ts';

export interface Member {
  name: string;
  namespace: string;
  bootOrder?: number;
  /** Absent unless the VM is Protected. */
  record?: { seq: number; active: ClusterId };
  inSync: boolean;
  hasStandby: boolean;
}

export interface Obstacle extends Problem {
  /** It may clear by itself, so the drill stays Pending for a while. */
  transient: boolean;
}

/** The site that holds the members' replicas, or why there is none to drill on yet. */
export function targetOf(members: Member[]): ClusterId | Obstacle {
  const obstacle = (reason: string, what: string, test: (member: Member) => boolean): Obstacle | undefined => {
    const names = members.filter(test).map(vmKey);
    return names.length > 0 ? { reason, message: `${what}: ${firstFew(names, ', ')}`, transient: true } : undefined;
  };
  const active = members[0]?.record?.active ?? 'cluster1';
  return (
    obstacle('MemberNotProtected', 'These members have no Protected ProtectionRequest', ({ record }) => !record) ??
    obstacle(
      'MembersOnBothSites',
      'Fail the group over to one site; these are on the other',
      ({ record }) => record?.active !== active,
    ) ??
    obstacle('ReplicaNotInSync', "These members' replicas are not in sync (see oc get rgs)", ({ inSync }) => !inSync) ??
    obstacle('StandbyMissing', 'These members have no standby VM yet', ({ hasStandby }) => !hasStandby) ??
    peerOf(active)
  );
}

export function probeLimit({ spec }: TestFailover, members: Member[]): Problem | undefined {
  const probes = spec.verification?.reachability ?? [];
  const runs = members.reduce((sum, { name }) => sum + probesFor(name, probes).length, 0);
  const message = `spec.verification.reachability comes to ${runs} probes of single VMs, and the limit is ${MAX_PROBE_RUNS}; narrow some with vmName`;
  return runs > MAX_PROBE_RUNS ? { reason: 'TooManyProbes', message } : undefined;
}

/** The status of a drill whose checks, begun at `startedAt`, have just passed. */
export function planOf(drill: TestFailover, members: Member[], startedAt: number, now: number): DrillStatus {
  const probes = drill.spec.verification?.reachability ?? [];
  const tiers = tiersOf(members);
  const pending = (name: DrillStep['name'], tier?: number): DrillStep => ({ name, tier, state: 'Pending' });
  return {
    phase: 'InProgress',
    startedAt: timeOf(startedAt),
    sandboxes: [...new Set(members.map(({ namespace }) => namespace))].map((sourceNamespace) => ({
      namespace: sandboxName(drill, sourceNamespace),
      sourceNamespace,
    })),
    probes,
    steps: [
      { name: 'Check', state: 'Succeeded', startedAt: timeOf(startedAt), finishedAt: timeOf(now) },
      pending('Snapshot'),
      pending('Restore'),
      ...tiers.map(({ bootOrder }) => pending('Start', bootOrder)),
      ...(probes.length > 0 ? [pending('Probe')] : []),
      pending('CleanUp'),
    ],
    virtualMachines: tiers.flatMap(({ bootOrder: tier, members }) =>
      members.map(({ name, namespace, record }) => ({
        name,
        namespace,
        tier,
        seq: record?.seq ?? 0,
        state: 'Pending' as const,
        probes: probesFor(name, probes),
      })),
    ),
  };
}
