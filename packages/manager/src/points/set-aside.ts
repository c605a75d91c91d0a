// Makes a point of the disks that a recovery has left behind, so that another request can go back to them.
import { pointEntries, vmKey } from '@site-recovery/api';
import { Controller, errorMessage, keyOf, type KubeObject, type ReconcileResult } from '@site-recovery/kube';
import type { ManagerContext } from '../context.ts';
import type { Site } from '../sites/site.ts';
import { completeEntry, entryIn, progressIn } from './entries.ts';
import { readClaims, removeEntries, snapshotAtRest } from './site-objects.ts';

const LOOK_AGAIN_MS = 250;
const RETRY_MS = 10_000;

function isUnfinished({ metadata }: KubeObject): boolean {
  const entry = pointEntries.read(metadata);
  return entry?.trigger === 'BeforeRecovery' && !entry.takenAt;
}

/** The claims are kept in any case, so a failure here loses nothing, and holds up no recovery. */
async function finish(context: ManagerContext, site: Site, key: string): Promise<ReconcileResult> {
  const secret = site.pointEntries.get(key);
  if (!secret || !isUnfinished(secret) || site.abandoned) return undefined;
  const entry = entryIn(site, secret);
  const isHeld = site.resources.get(entry.vm)?.metadata.uid === entry.replacedResource;
  if (!site.reachable || isHeld) return { requeueAfterMs: LOOK_AGAIN_MS };
  const failure = await snapshotAtRest(entry).then(() => progressIn(entry).error, errorMessage);
  if (failure && (await readClaims(entry)).includes(undefined)) return removeEntries([entry]);
  if (failure) {
    const request = context.requestFor(entry.vm);
    const message = `The disks that ${vmKey(entry.vm)} had on ${site.name} are kept, but are not in RecoveryPoint ${entry.point} yet: ${failure}`;
    if (request) context.program.events.warning(request, 'PointNotTaken', message);
    return { requeueAfterMs: RETRY_MS };
  }
  if (progressIn(entry).stage !== 'Ready') return { requeueAfterMs: LOOK_AGAIN_MS };
  return completeEntry(entry, { takenAt: new Date().toISOString(), consistency: 'Crash' });
}

export const setAsideController = (context: ManagerContext, site: Site): Controller =>
  new Controller({
    name: `set-aside-${site.id}`,
    log: context.program.log,
    reconcile: (key) => finish(context, site, key),
  }).watch(site.pointEntries, (secret) => (isUnfinished(secret) ? keyOf(secret.metadata) : undefined));
