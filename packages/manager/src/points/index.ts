import { pointEntries } from '@site-recovery/api';
import { whenAborted, workGate, type Controller, type KubeObject } from '@site-recovery/kube';
import type { Arbiter } from '../arbitration/arbiter.ts';
import { snapshotsOn } from '../capture/snapshots.ts';
import type { ManagerContext } from '../context.ts';
import type { Site } from '../sites/site.ts';
import { Points } from './controller.ts';
import { leftoverController } from './leftover-claims.ts';
import { resyncController } from './resync.ts';
import { scheduleController } from './schedule.ts';
import { setAsideController } from './set-aside.ts';
import { indexUsersOfPoints } from './users.ts';

/** The entries of a large group change together, and each look at their point reads them all. */
const GATHER_MS = 20;

const pointOf = ({ metadata }: KubeObject): string | undefined => pointEntries.read(metadata)?.point;

function follow(site: Site, controller: Controller, wakeAll: () => void): void {
  const entries = site.pointEntries;
  let watchesSnapshots = false;
  function notice(secret: KubeObject | undefined): void {
    const point = secret && pointOf(secret);
    if (point === undefined) return;
    controller.addAfter(point, GATHER_MS);
    if (watchesSnapshots) return;
    watchesSnapshots = true;
    entries.addIndex('snapshot', ({ metadata }) => pointEntries.read(metadata)?.disks.map(({ snapshot }) => snapshot));
    snapshotsOn(site).onChange((snapshot, old) => {
      const isAsUsable =
        !snapshot?.metadata.deletionTimestamp && snapshot?.status?.readyToUse === old?.status?.readyToUse;
      if (!old || (snapshot && isAsUsable)) return;
      for (const { name } of [old.metadata, ...(old.metadata.ownerReferences ?? [])])
        entries.byIndex('snapshot', name).forEach(notice);
    });
  }
  entries.list().forEach(notice);
  entries.onChange((secret, old) => notice(secret ?? old));
  entries.onHealthChange(wakeAll);
}

/** Takes, lists, locks and prunes recovery points. */
export function startPoints(context: ManagerContext, arbiter: Arbiter): void {
  const { program, points, zones } = context;
  const sites = Object.values(context.sites);
  indexUsersOfPoints(context);
  const { controller, queue, takings } = new Points(context, arbiter);
  const wakeAll = (): void => {
    const names = [
      ...points.list().map(({ metadata }) => metadata.name),
      ...sites.flatMap((site) => site.pointEntries.list().map(pointOf)),
    ];
    for (const name of new Set(names)) if (name !== undefined) controller.add(name);
  };
  controller.watch(points, ({ metadata }) => metadata.name);
  // Another replica may throw those attempts away. They begin anew if this one leads on.
  workGate.onClose(() => takings.stopAll());
  zones.onSpecChange(wakeAll);
  for (const site of sites) {
    follow(site, controller, wakeAll);
    program.run(resyncController(context, site), setAsideController(context, site), leftoverController(context, site));
  }
  program.run(controller, queue.controller, scheduleController(context), {
    run: (signal) => whenAborted(signal).then(() => takings.stopAll()),
  });
}
