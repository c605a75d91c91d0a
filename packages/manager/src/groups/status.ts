// What a ProtectionGroup's status should say.
import {
  peerOf,
  vmKey,
  type ArbitrationRecord,
  type ClusterId,
  type Problem,
  type ProtectionGroup,
  type TestFailover,
} from '@site-recovery/api';
import { someOf } from '@site-recovery/rules';
import { isHeldAsStandby, isOnTarget, obstacleTo } from './obstacles.ts';
import type { GroupFacts } from './observe.ts';

type LastDrill = NonNullable<ProtectionGroup['status']>['lastSuccessfulDrill'];

export interface Readiness extends Problem {
  status: boolean;
}

/** Undefined while the members are on both sides, or on none. */
export function activeSiteOf(records: (ArbitrationRecord | undefined)[]): ClusterId | undefined {
  const active = records.find((record) => record !== undefined)?.active;
  return active && records.some((record) => record?.active === peerOf(active)) ? undefined : active;
}

export function epochOf(records: (ArbitrationRecord | undefined)[]): number | undefined {
  const epochs = records.flatMap((record) => record?.epoch ?? []);
  return epochs.length > 0 ? Math.max(...epochs) : undefined;
}

/** `facts` look away from the active site, and are of an unplanned failover if that site cannot be reached. */
export function readinessOf(facts: GroupFacts): Readiness {
  const { source, target, members, intent } = facts;
  const across = members.filter((member) => isOnTarget(member, facts)).map(vmKey);
  if (across.length > 0) {
    const message = `The members are on both sides, with ${someOf(across)} on ${target.name}; a FailoverRequest to either cluster brings them together`;
    return { status: false, reason: 'MembersOnBothSides', message };
  }
  const halted = members.filter(({ sourceVm }) => source.reachable && isHeldAsStandby(sourceVm)).map(vmKey);
  if (halted.length > 0) {
    const message = `A failover left ${someOf(halted)} halted; a FailoverRequest to ${source.name} finishes its work`;
    return { status: false, reason: 'MembersHalted', message };
  }
  const obstacle = obstacleTo(facts);
  if (obstacle) return { status: false, reason: obstacle.reason, message: obstacle.message };
  if (intent.mode === 'planned') return { status: true, reason: 'Ready', message: `Can fail over to ${target.name}` };
  const message = `${source.name} cannot be reached; an unplanned failover to ${target.name} would lose no write`;
  return { status: true, reason: 'UnplannedOnly', message };
}

/** It outlives the drill, which the user may delete. */
export function lastSuccessfulDrill(stored: LastDrill, drills: TestFailover[]): LastDrill {
  return drills.reduce((latest, drill) => {
    const time = drill.status?.phase === 'Succeeded' && drill.status.finishedAt;
    const isLater = time && (!latest || Date.parse(time) > Date.parse(latest.time));
    return isLater ? { name: drill.metadata.name, time } : latest;
  }, stored);
}
