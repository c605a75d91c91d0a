// Everything that can happen next. Each move is about one site, chosen at random.
import { emergencyPromote, emergencyResume, isBootable } from '@site-recovery/api';
import { DISK_BYTES } from './machine.ts';
import type { Random } from './random.ts';
import { volumeNumbered, type Site } from './site.ts';
import type { World } from './world.ts';

export type Move = (world: World, site: Site, random: Random) => void;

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
  reachSite: (_, site) => (site.reachable = true),
  powerOn: (_, site) => {
    if (!site.machine.powered) site.restartAgent();
    site.machine.powered = true;
  },
  repairDisks: (_, site) => site.machine.failedDisks.clear(),
  resolveDivergence: (world, site) => world.resolveDivergence(site),
  keepDisks: ({ manager, decisions, writes }) => {
    if (!writes.isHeld) return;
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

export const FAULTS: Record<string, Move> = {
  cutLink: (world) => world.cutLink(),
  // The target is then UpToDate, while its Primary, which has not frozen, writes on.
  cutLinkAsSyncEnds: (world) => (world.cutsAsSyncEnds = true),
  reboot: (world, site, random) => {
    powerOff(world, site, random);
    site.machine.powered = true;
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
  rebuildManager: ({ manager }) => manager.loseRecord(),
  // When the only good disk fails, no protocol can help.
  failDisk: ({ both }, { machine }, random) => {
    const isRedundant = both.every(
      ({ machine: { drbd, devices } }) =>
        drbd?.peer &&
        devices.length > 0 &&
        devices.every(({ disk, peerDisk }) => disk === 'UpToDate' && peerDisk === 'UpToDate'),
    );
    if (isRedundant) machine.failDisk(random.pick(machine.devices).volume);
  },
  crashVm: ({ writes }, site) => writes.stop(site),
};

export const REQUESTS: Record<string, Move> = {
  plannedFailover: ({ manager, decisions }, { id }) => manager.swap(decisions.beginHandover(manager.view(), id).next),
  cancelFailover: ({ manager, decisions }) => manager.swap(decisions.cancelHandover(manager.view()).next),
  unplannedFailover: ({ manager, decisions }, { id: target }) =>
    manager.swap(decisions.takeOver(manager.view(), { target, operation: FAILOVER }).next),
  removeDisks: ({ manager, decisions, writes, both }, site, random) => {
    writes.stop(site);
    if (manager.record?.active !== site.id || both.some(({ machine }) => machine.guest)) return;
    const all = site.latest.spec.volumes.map(({ backingClaim }) => backingClaim);
    const wanted = random.chance(0.5) ? { claims: all, endsProtection: true } : { claims: [random.pick(all)] };
    writes.isHeld = true;
    manager.swap(decisions.askRemoval(manager.view(), wanted).next);
  },
  acceptDataLoss: (world, site) => {
    const { next } = world.decisions.takeOver(world.manager.view(), {
      target: site.id,
      operation: FAILOVER,
      acceptDataLoss: true,
    });
    // The user attests that the source is off.
    world.manager.swap(next, () => !world.other(site).machine.powered);
  },
};

export const CHANGES: Record<string, Move> = {
  drain: ({ writes }, site) => {
    site.write({ placement: { ...site.latest.placement, releaseRequested: true } });
    writes.stop(site);
  },
  addVolume: (world, site) => {
    const { manager, decisions } = world;
    const { volumes } = site.latest.spec;
    manager.refreshRecord();
    const { record, inSync, promoted } = decisions.assess(manager.view());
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
    if (!record || site.reachable || world.other(site).machine.powered || world.hasAddedVolume) return;
    const disks = site.report?.volumes.map(({ number, disk = 'Diskless' }) => ({ number, disk })) ?? [];
    if (!isBootable(disks, site.report?.wholeVolumes)) return;
    const now = world.manager.now();
    world.writes.overridden = true;
    site.writeSpec({
      record: record.active === site.id ? emergencyResume(record, now) : emergencyPromote(record, site.id, now),
    });
  },
};
