import { CLUSTER_IDS, drbdResources, vmKey, type ProtectionRequest } from '@site-recovery/api';
import { mirrorCanWait, nextMirror, revisedRecord, trustedRecord } from '@site-recovery/arbitration';
import {
  ApiError,
  Controller,
  ignoreNotFound,
  isConflict,
  keyOf,
  parseKey,
  urgency,
  type Priority,
  type ReconcileResult,
} from '@site-recovery/kube';
import type { ManagerContext } from '../context.ts';
import type { Site } from '../sites/site.ts';
import { swapSpecFields } from '../sites/spec-swap.ts';
import { isAwaited } from './awaited.ts';
import { viewOf } from './observe.ts';
import { swapRecord } from './record-store.ts';

const CONCURRENCY = 16;
/** A frozen VM waits for these controllers. */
const MAX_BACKOFF_MS = 1000;

/** A lost record is rebuilt from what the sites hold now, never from a cache. */
async function refreshMirrors(context: ManagerContext, key: string): Promise<void> {
  const sites = Object.values(context.sites).filter((site) => site.resources.healthy && !site.abandoned);
  const refresh = async ({ client, resources }: Site): Promise<void> => {
    const resource = await client.get(drbdResources, parseKey(key));
    if (resource) resources.put(resource);
  };
  await Promise.all(sites.map(refresh));
}

async function keepRecord(context: ManagerContext, key: string): Promise<ReconcileResult> {
  const request = context.requestFor(parseKey(key));
  if (!request) return undefined;
  let view = viewOf(context, request);
  if (!trustedRecord(view) && revisedRecord(view)?.unverified) {
    await refreshMirrors(context, key);
    view = viewOf(context, request);
  }
  const next = revisedRecord(view);
  return next && !(await swapRecord(context, request, next)) ? { requeueAfterMs: 0 } : undefined;
}

function priorityOfMirror(context: ManagerContext, site: Site, key: string): Priority {
  const request = context.requestFor(parseKey(key));
  const view = request && viewOf(context, request);
  const mirror = view && nextMirror(view, site.id);
  return view && mirror && !mirrorCanWait(view, site.id, mirror) ? 'normal' : 'low';
}

async function keepMirror(context: ManagerContext, site: Site, key: string): Promise<ReconcileResult> {
  const request = context.requestFor(parseKey(key));
  const resource = site.resources.get(key);
  const mirror = request && resource && site.resources.healthy && nextMirror(viewOf(context, request), site.id);
  if (!mirror) return site.refusedMirrors.note(key, undefined);
  await swapSpecFields(site, resource, mirror)
    .catch(ignoreNotFound)
    .catch((error: unknown) => {
      if (error instanceof ApiError && !isConflict(error)) site.refusedMirrors.note(key, error.message);
      throw error;
    });
  site.refusedMirrors.note(key, undefined);
  if (mirror.record?.active === site.id && isAwaited(resource.spec.record, mirror.record)) urgency.noteStep();
  if (mirror.releaseTo && mirror.releaseTo !== resource.spec.releaseTo) {
    const message = `The copy on ${site.name} follows the VM to node ${mirror.releaseTo}. Expect the replica to be stale for a few seconds.`;
    context.program.events.normal(request, 'CopyFollowing', message);
  }
}

/** One controller keeps the records, and one for each site its mirrors, so that a dead site holds up nothing else. */
export function runControllers(context: ManagerContext): void {
  const { program, requests, zones } = context;
  const sites = CLUSTER_IDS.map((id) => context.sites[id]);
  const keyOfRequest = ({ spec }: ProtectionRequest): string => vmKey(spec.virtualMachine);
  const shared = { log: program.log, concurrency: CONCURRENCY, maxBackoffMs: MAX_BACKOFF_MS };

  requests.onChange((request, old) => isAwaited(old?.status?.record, request?.status?.record) && urgency.noteStep());
  const records = new Controller({ ...shared, name: 'arbitration', reconcile: (key) => keepRecord(context, key) });
  const mirrors = sites.map(
    (site) =>
      new Controller({
        ...shared,
        name: `mirror-${site.id}`,
        priorityOf: (key) => priorityOfMirror(context, site, key),
        // A replica that has not heard of a grant would pass for current if the manager were lost next.
        neverTrickles: true,
        reconcile: (key) => keepMirror(context, site, key),
      }),
  );
  for (const each of [records, ...mirrors]) {
    const addAll = (): void => requests.list().forEach((request) => each.add(keyOfRequest(request)));
    each.watch(requests, keyOfRequest);
    zones.onSpecChange(addAll);
    for (const site of sites) {
      each.watch(site.resources);
      site.resources.onHealthChange(addAll);
      site.onReachabilityChange(addAll);
      site.heartbeats.onChange((node) => site.resources.byIndex('node', node).forEach((copy) => each.add(keyOf(copy))));
    }
    program.run(each);
  }
}
