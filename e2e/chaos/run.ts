import {
  failoverRequests,
  operationKeys,
  protectionRequests,
  testFailovers,
  type FailoverRequest,
} from '@site-recovery/api';
import { ApiError, errorMessage, isUnreachable, pause } from '@site-recovery/kube';
import {
  inFlight,
  LOCAL_STORAGE_CLASS,
  namespaceManifest,
  NETWORK_STORAGE_CLASS,
  protectionRequestFor,
  recoveryPlanFor,
  waitFor,
  ZONE_NAMESPACE,
} from '../harness/standalone.ts';
import type { RunningLab } from '../harness/standalone.ts';
import { disksOf, homeOf, operationsInFlight, troubles } from './convergence.ts';
import { finishDrains } from './drain.ts';
import { Forgone } from './emergencies.ts';
import { deleteKeptReplicas } from './kept-replicas.ts';
import { perform } from './perform.ts';
import { canMigrate, isOnLocalStorage, NAMESPACE, PLAN, planOf, REWOUND_VM, SITES, type Fleet } from './plan.ts';

const INSIST_MS = 20_000;
const zone = { namespace: ZONE_NAMESPACE };

export const say = (text: string): void =>
  console.error(`${(performance.now() / 1000).toFixed(1).padStart(6)}s  ${text}`);

const untilNone = (what: string, probe: () => Promise<string[]>): Promise<unknown> =>
  waitFor(what, probe, { until: ({ length }) => length === 0, intervalMs: 500 });

/** As a GitOps tool does, tries again while an API server or a webhook is away. A denial is final. */
async function insist(act: () => Promise<unknown>): Promise<unknown> {
  const deadline = Date.now() + INSIST_MS;
  for (;;) {
    try {
      return await act();
    } catch (error) {
      const isAway = isUnreachable(error) || (error instanceof ApiError && error.code >= 500);
      if (!isAway || Date.now() > deadline) throw error;
      await pause(300);
    }
  }
}

export async function populate(lab: RunningLab, fleet: Fleet): Promise<void> {
  await lab.cluster1.applyAll(namespaceManifest(NAMESPACE));
  await inFlight(16, fleet.all, (vm) => {
    const volumeMode = vm.name.endsWith('-1') ? 'Filesystem' : 'Block';
    const storageClassName = isOnLocalStorage(vm) ? LOCAL_STORAGE_CLASS : NETWORK_STORAGE_CLASS;
    const instanceSpec = { evictionStrategy: 'LiveMigrateIfPossible' };
    return lab.createVm(vm, {
      disks: disksOf(vm),
      size: '8Mi',
      volumeMode,
      storageClassName,
      shared: canMigrate(vm),
      instanceSpec,
    });
  });
  const guarded = fleet.all.filter((vm) => fleet.loose.indexOf(vm) < fleet.loose.length / 2);
  await inFlight(8, guarded, (vm) => lab.manager.create(protectionRequests, protectionRequestFor(vm)));
  await untilNone('the VMs to be protected', () => troubles(lab, fleet));
  await lab.createGroup(REWOUND_VM.name, [REWOUND_VM]);
  for (const { name, members } of fleet.groups) {
    await lab.createGroup(
      name,
      members.map((vm, index) => ({ ...vm, bootOrder: index % 2 })),
    );
  }
  const names = fleet.groups.map(({ name }) => name);
  const stages = [names.slice(0, 1), names.slice(1)].filter(({ length }) => length > 0).map((of) => ({ of }));
  await lab.manager.createAll(recoveryPlanFor(PLAN, ...stages));
}

/** A request that has failed after handing VMs over, or has skipped some, leaves it to the next request to finish the move. */
const isHalfDone = ({ spec, status }: FailoverRequest): boolean =>
  (status?.phase === 'Failed' || status?.skipped !== undefined) &&
  // A VM that a superseded request took over is only started by this one.
  (status.virtualMachines ?? []).some((vm) => vm.handedOverAt ?? (spec.mode === 'unplanned' && vm.startedAt));

async function finishFailedMoves(lab: RunningLab, fleet: Fleet): Promise<void> {
  const halfDone = (await lab.manager.list(failoverRequests, zone)).filter(isHalfDone);
  for (const { name, members } of fleet.groups) {
    const failed = halfDone.find((request) => operationKeys(request).includes(name));
    if (!failed) continue;
    const isMoved = async (): Promise<boolean> => {
      const { status } = await lab.tryFailover(name, failed.spec.targetCluster);
      const requests = await lab.manager.list(protectionRequests, zone);
      return status?.phase === 'Completed' && members.every((vm) => homeOf(requests, vm) === failed.spec.targetCluster);
    };
    say(`finishing ${failed.metadata.name}`);
    await waitFor(`the group ${name} to move`, isMoved, { intervalMs: 2000 });
  }
}

async function reportAndDeleteOperations({ manager }: RunningLab): Promise<void> {
  for (const resource of [failoverRequests, testFailovers] as const) {
    for (const { metadata, status } of await manager.list(resource as typeof failoverRequests, zone)) {
      const cause = status?.conditions?.find((condition) => condition.status === 'False')?.message;
      say(`${metadata.name}: ${status?.phase}${status?.phase === 'Failed' ? `: ${cause?.slice(0, 200)}` : ''}`);
      await manager.delete(resource, metadata);
    }
  }
}

export interface Outcome {
  converged: boolean;
  disaster: 'done' | 'forgone' | 'failed';
  keptReplicas: number;
}

export async function playSeed(lab: RunningLab, fleet: Fleet, seed: number, durationMs: number): Promise<Outcome> {
  say(`seed ${seed}`);
  const outcome: Outcome = { converged: false, disaster: 'done', keptReplicas: 0 };
  const playing = planOf(fleet, seed, durationMs).map(async ({ atMs, isDisaster, ...action }) => {
    await pause(atMs);
    const description = JSON.stringify(Object.values(action));
    say(`${new Date().toISOString()} ${description}`);
    await insist(() => perform(lab, action)).catch((error) => {
      if (isDisaster) outcome.disaster = error instanceof Forgone ? 'forgone' : 'failed';
      say(`refused: ${description}: ${errorMessage(error).slice(0, isDisaster ? undefined : 160)}`);
    });
  });
  await Promise.all(playing);
  say('healed');
  try {
    await Promise.all(SITES.map((site) => finishDrains(lab.cluster(site))));
    await untilNone('the failovers to end', () => operationsInFlight(lab, [failoverRequests]));
    await finishFailedMoves(lab, fleet);
    // A drill of a group that is on both sites waits for that.
    await untilNone('the drills to end', () => operationsInFlight(lab));
    await untilNone('everything to converge', async () => {
      const kept = await deleteKeptReplicas(lab.cluster2, fleet.loose);
      for (const name of kept) say(`deleted the replica that was kept for ${name}`);
      outcome.keptReplicas += kept.length;
      return troubles(lab, fleet);
    });
    const requests = await lab.manager.list(protectionRequests, zone);
    await Promise.all(fleet.all.map((vm) => lab.untilWriting(vm, homeOf(requests, vm))));
    await reportAndDeleteOperations(lab);
    return { ...outcome, converged: true };
  } catch (error) {
    say(`${errorMessage(error)}\nThe clusters' objects are in ${await lab.dump(`seed-${seed}`)}`);
    return outcome;
  }
}
