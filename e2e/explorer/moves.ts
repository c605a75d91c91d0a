// Everything that can happen next. Each move is about one site, chosen at random.
import { emergencyResume, isBootable } from '@site-recovery/api';
import { DISK_BYTES } from './machine.ts';
import type { Random } from './random.ts';
import { volumeNumbered, type Site } from './site.ts';
import type { World } from './world.ts';

export type Move = (world: World, site: Site, random: Random) => void;

export interface Repertoire {
  work: Record<string, [weight: number, Move]>;
  faults: Record<string, Move>;
  requests: Record<string, Move>;
  changes: Record<string, Move>;
  repairs: Record<string, Move>;
}

export const FAILOVER = { name: 'failover', zoneUid: 'zone' };

/** The ordinary work of each party, with how often it gets a turn. */
export const WORK: Record<string, [weight: number, Move]> = {
  agent: [
    8,
    (_, site, random) => {
      for (let left = random.pick([1, 1, 3, 12]); left > 0; left--) site.runAgent();
    },
  ],
  agentCache: [3, (_, site) => site.refreshAgentCache()],
  kernel: [4, (world, site, random) => world.runKernel(site, random.pick([4096, DISK_BYTES, 2 * DISK_BYTES]))],
  guest: [3, ({ writes }, site) => writes.runGuest(site)],
  siteCache: [3, ({ manager }, { id }) => manager.refresh(id)],
  recordCache: [2, ({ manager }) => manager.refreshRecord()],
  record: [1, ({ manager }) => manager.keepRecord()],
  mirror: [2, ({ manager }, { id }) => manager.keepMirror(id)],
  landing: [4, ({ manager }, _, random) => manager.land(random.next())],
  controlPlanes: [1, (world, site) => world.runControlPlanes(site)],
  handover: [
    1,
    ({ manager, decisions, writes }, site) => {
      if (!manager.record?.handover) return;
      if (site.id === manager.record.active) writes.stop(site);
      else manager.swap(decisions.completeHandover(manager.view(), { target: site.id, operation: FAILOVER }).next);
    },
  ],
};

export const REPAIRS: Record<string, Move> = {
  healLink: (world) => (world.linkIsUp = true),
  reachSite: (_, site) => (site.reachable = !site.abandoned),
  powerOn: (_, site) => {
    if (site.isDestroyed) return;
    if (!site.machine.powered) site.restartAgent();
    site.machine.powered = true;
  },
  repairDisks: (_, site) => site.machine.failedDisks.clear(),
  resolveDivergence: (world, site) => world.resolveDivergence(site),
  keepDisks: ({ manager, decisions, writes, protection, both }) => {
    const isRemoving = both.some(({ latest }) =>
      latest.spec.volumes.some(({ number }) => number === protection.removed),
    );
    if (!writes.isHeld || protection.isEnding || isRemoving || both.some(({ latest }) => latest.isDeleting)) return;
    manager.landAll();
    manager.refreshRecord();
    manager.swap(decisions.askRemoval(manager.view(), undefined).next);
    manager.landAll();
    writes.isHeld = manager.record?.removal !== undefined;
  },
};

const powerOff: Move = (_, site) => {
  site.machine.powerOff();
  site.restartAgent();
};

/** No protocol outlasts the loss of both sites' disks, or that of the active site's once it has vouched for them. */
function canLoseDisks(world: World, site: Site): boolean {
  const { both, writes, protection } = world;
  const dependsOnIt = world
    .other(site)
    .machine.devices.some(({ role, disk }) => role === 'Primary' && disk !== 'UpToDate');
  const isLeaving = writes.isHeld || writes.plainSite || protection.removed !== undefined;
  return !dependsOnIt && !isLeaving && both.every(({ isDestroyed }) => !isDestroyed);
}

const isRedundant = ({ both }: World): boolean =>
  both.every(
    ({ machine: { drbd, devices } }) =>
      drbd?.peer &&
      devices.length > 0 &&
      devices.every(({ disk, peerDisk }) => disk === 'UpToDate' && peerDisk === 'UpToDate'),
  );

/** Its disks alone have the latest writes, so nothing may go on until a failed one is back. */
const writesAlone = ({ machine: { drbd, devices } }: Site): boolean =>
  drbd?.frozen === false &&
  drbd.connection !== 'Connected' &&
  devices.length > 0 &&
  devices.every(({ role, disk }) => role === 'Primary' && disk === 'UpToDate');

export function abandon({ manager }: World, site: Site): void {
  site.abandoned = true;
  site.reachable = false;
  manager.refresh(site.id);
}

export const FAULTS: Record<string, Move> = {
  cutLink: (world) => world.cutLink(),
  // The target is then UpToDate, while its Primary, which has not frozen, writes on.
  cutLinkAsSyncEnds: (world) => (world.cutsAsSyncEnds = true),
  // DRBD does this within moments of a resync's end, long before the copies can have confirmed it.
  leaveBlockMarked: (_, { machine, report }, random) => {
    const device = machine.devices.length > 0 ? random.pick(machine.devices) : undefined;
    if (device?.role !== 'Primary' || device.replication !== 'Established' || report?.inSync) return;
    for (const block of [...(device.backing?.data.blocks.keys() ?? [])].slice(0, 1))
      device.backing?.metadata.bitmap.blocks.add(block);
  },
  reboot: (world, site, random) => {
    powerOff(world, site, random);
    site.machine.powered = !site.isDestroyed;
  },
  cutSiteFromManager: (_, site) => (site.reachable = false),
  isolateSite: (world, site) => {
    world.cutLink();
    site.reachable = false;
  },
  powerOff,
  loseSite: (world, site, random) => {
    powerOff(world, site, random);
    site.reachable = false;
  },
  killAgent: (_, site) => site.restartAgent(),
  loseAgentMemory: (world, site) => {
    world.hasLostMemory = true;
    site.restartAgent({ forget: true });
  },
  failCommand: (_, site) => site.runAgent(true),
  restartManager: ({ manager }) => manager.restart(),
  // A request that is being deleted is not in the user's manifests.
  rebuildManager: ({ manager, protection }) => protection.isEnding || manager.loseRecord(),
  failDisk: (world, { machine }, random) => {
    if (isRedundant(world)) machine.failDisk(random.pick(machine.devices).volume);
  },
  // Among the limits in docs/arbitration.md: a node that dies before its agent has noticed, and a sync that ended unheard.
  failDiskAndMetadata: (world, site, random) => {
    if (!isRedundant(world) && (!writesAlone(site) || world.wasCutAsSyncEnded)) return;
    site.machine.failDisk(random.pick(site.machine.devices).volume, true);
    site.restartAgent();
    site.finishReconcile();
  },
  deleteNode: (world, site, random) => {
    if (site.latest.isGone || (world.hasLocalStorage && !canLoseDisks(world, site))) return;
    if (world.hasLocalStorage) {
      world.destroy(site);
      return site.write({ isUnplaced: true });
    }
    if (site.isDestroyed) return;
    powerOff(world, site, random);
    world.hasLostMemory = site.machine.powered = true;
    site.moveToAnotherNode();
  },
  abandonSite: (world, site) => {
    if (!canLoseDisks(world, site)) return;
    world.destroy(site);
    world.writes.forgetRunsOfLostSite();
    abandon(world, site);
  },
  crashVm: ({ writes }, site) => writes.stop(site),
};

export const REQUESTS: Record<string, Move> = {
  plannedFailover: ({ manager, decisions }, { id }) => manager.swap(decisions.beginHandover(manager.view(), id).next),
  cancelFailover: ({ manager, decisions }) => manager.swap(decisions.cancelHandover(manager.view()).next),
  unplannedFailover: ({ manager, decisions }, { id: target }) =>
    manager.swap(decisions.takeOver(manager.view(), { target, operation: FAILOVER, recoveryId: manager.now() }).next),
  // The user changes their mind with `keepDisks`, so that a walk can ask many times.
  askAboutDisks: ({ manager, decisions, writes, both, protection }, site, random) => {
    if (protection.isEnding || protection.removed !== undefined || site.latest.isDeleting) return;
    writes.stop(site);
    if (manager.record?.active !== site.id || both.some(({ machine }) => machine.guest)) return;
    const all = site.latest.spec.volumes.map(({ backingClaim }) => backingClaim);
    const wanted = random.chance(0.5) ? { claims: all, endsProtection: true } : { claims: [random.pick(all)] };
    writes.isHeld = true;
    manager.swap(decisions.askRemoval(manager.view(), wanted).next);
  },
  acceptDataLoss: (world, site) => {
    const { next } = world.decisions.takeOver(world.manager.view(), {
      recoveryId: world.manager.now(),
      target: site.id,
      operation: FAILOVER,
      acceptDataLoss: true,
    });
    // The user attests that the source is off.
    world.manager.swap(next, () => !world.other(site).machine.powered && !world.writes.plainSite);
  },
};

export const CHANGES: Record<string, Move> = {
  unprotect: ({ protection }) => (protection.isEnding = true),
  removeVolume: (world) => {
    const { protection, writes, both } = world;
    const isOnBoth = both.every(({ latest }) => latest.spec.volumes.length === 2);
    if (isOnBoth && !world.hasAddedVolume && !writes.isHeld) protection.removed = writes.removedVolume = 1;
  },
  // Before the first attach is among the limits in docs/arbitration.md.
  grow: ({ both }) => {
    if (both.some(({ machine }) => !machine.disk(0).meta.metadata)) return;
    for (const { machine } of both) machine.disk(0).data.sizeBytes = 2 * DISK_BYTES;
  },
  drain: ({ writes }, site) => {
    if (site.latest.isGone) return;
    site.write({ placement: { ...site.latest.placement, releaseRequested: true } });
    writes.stop(site);
  },
  addVolume: (world, site) => {
    const { manager, decisions } = world;
    const { volumes } = site.latest.spec;
    manager.refreshRecord();
    const { record, inSync, promoted } = decisions.assess(manager.view());
    if (world.protection.isEnding || world.writes.removedVolume !== undefined) return;
    if (world.hasAddedVolume || !inSync || !promoted || record?.active !== site.id || !site.reachable) return;
    world.hasAddedVolume = true;
    manager.edit(site, [...volumes, volumeNumbered(volumes.length, true)]);
  },
  // As in a manifest from an earlier protection.
  decideEarly: ({ manager, both }, { id }) => {
    manager.landAll();
    const epochs = [manager.record, ...both.map(({ latest }) => latest.spec.record)].map(
      (record) => record?.epoch ?? 0,
    );
    manager.discard = { site: id, epoch: Math.max(...epochs) + 1 };
  },
  switchPolicy: ({ manager }) => (manager.onPeerLoss = manager.onPeerLoss === 'Continue' ? 'Arbitrate' : 'Continue'),
  emergency: (world, site) => {
    const { record } = site.latest.spec;
    if (
      !record ||
      site.latest.isDeleting ||
      site.isDestroyed ||
      site.reachable ||
      world.other(site).machine.powered ||
      world.hasAddedVolume
    )
      return;
    const disks = site.report?.volumes.map(({ number, disk = 'Diskless' }) => ({ number, disk })) ?? [];
    if (!isBootable(disks, site.report?.wholeVolumes)) return;
    const now = world.manager.now();
    world.writes.overridden = true;
    const isActive = record.active === site.id;
    site.writeSpec({
      record: isActive ? emergencyResume(record, now) : world.decisions.promotedByEmergency(record, site.id, now),
    });
  },
  // With the manager stopped. It then starts, and reaches this site before any failover, as the manual demands.
  emergencyUnprotect: (world, site) => {
    const { manager, decisions, writes, protection } = world;
    manager.catchUp();
    const { record, promoted } = decisions.assess(manager.view());
    const told = site.latest.spec.record;
    const isHere = promoted && record?.active === site.id && told?.seq === record.seq && site.reachable;
    if (!isHere || !told || protection.isEnding || writes.isHeld || decisions.obstacleToPlainDisks(site.report)) return;
    writes.stop(site);
    if (site.machine.guest) return;
    writes.isHeld = true;
    site.write({ spec: { ...site.latest.spec, record: emergencyResume(told, manager.now()) }, isDeleting: true });
    site.finishReconcile();
    site.followRelease();
    if (site.latest.isGone) writes.returnToPlainDisks(site);
    manager.catchUp();
    manager.keepRecord();
    manager.catchUp();
  },
};

export const ON_ONE_NODE: Repertoire = {
  work: WORK,
  faults: FAULTS,
  requests: REQUESTS,
  changes: CHANGES,
  repairs: REPAIRS,
};

export const protectAgain: Move = (world, site) => {
  const isWhole = world.both.every(({ reachable, isDestroyed }) => reachable && !isDestroyed);
  if (world.protection.hasEnded && world.writes.plainSite === site.id && isWhole) world.protectAgain(site);
};
