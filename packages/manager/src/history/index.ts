// Deletes the failovers and drills that the zone's `history` no longer keeps.
import { failoverRequests, LABELS, testFailovers, type TestFailover } from '@site-recovery/api';
import { Controller, errorMessage, type ReconcileResult } from '@site-recovery/kube';
import type { ManagerContext } from '../context.ts';
import { expiredDrills, expiredFailovers } from './retention.ts';

const INTERVAL_MS = 3600_000;
const AFTER_FAILOVER_MS = 10_000;

function hasOwnKeep({ namespace, groups, plans }: ManagerContext, { metadata, spec }: TestFailover): boolean {
  const subject = spec.recoveryPlanRef
    ? plans.get({ namespace, name: spec.recoveryPlanRef.name })
    : groups.get({ namespace, name: spec.protectionGroupRef?.name ?? '' });
  const { schedule, keep } = subject?.spec.drills ?? {};
  return !!metadata.labels?.[LABELS.scheduled] && !!schedule && keep !== undefined;
}

async function prune(context: ManagerContext, signal: AbortSignal): Promise<ReconcileResult> {
  const { program, failovers, drills, rightOfWay } = context;
  const zone = context.zone();
  const policy = zone?.spec.history;
  if (!policy) return undefined;
  const now = Date.now();
  const expired = [
    ...expiredFailovers(failovers.list(), policy, now).map((object) => [failoverRequests, object] as const),
    ...expiredDrills(drills.list(), policy, now, (drill) => hasOwnKeep(context, drill)).map(
      (object) => [testFailovers, object] as const,
    ),
  ];
  for (const [kind, { metadata, status }] of expired) {
    // The first run may be long, and whoever takes the setting back must not have to wait for its end.
    if (signal.aborted || context.zone()?.metadata.generation !== zone.metadata.generation) return undefined;
    if (rightOfWay.holder()) return { requeueAfterMs: AFTER_FAILOVER_MS };
    const { name, uid, resourceVersion } = metadata;
    // Only the record goes, whatever has been made to depend on it.
    const record = { kind: kind.kind, name, phase: status?.phase, finishedAt: status?.finishedAt };
    // One that is refused must not keep all those after it.
    await program.client
      .delete(kind, metadata, { preconditions: { uid, resourceVersion }, propagationPolicy: 'Orphan' })
      .then(
        () => program.log.info(record, 'pruned'),
        (error: unknown) => program.log.warn({ ...record, cause: errorMessage(error) }, 'cannot prune'),
      );
  }
  return { requeueAfterMs: INTERVAL_MS };
}

export function startHistory(context: ManagerContext): void {
  const { program, zones } = context;
  const controller = new Controller({
    name: 'history',
    log: program.log,
    concurrency: 1,

    reconcile: (_key, signal) => prune(context, signal),
  });
  controller.add('zone');
  zones.onSpecChange(() => controller.add('zone'));
  program.run(controller);
}
