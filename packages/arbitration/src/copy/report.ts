import type { Problem, ReplicaReport } from '@site-recovery/api';
import { hasDevices, isHosting } from './host.ts';
import { offerOf } from './memory.ts';
import { awaitedPoint } from './resync-hold.ts';
import { wantsGrant } from './roles.ts';
import {
  diskOf,
  isDiverged,
  isFitToPromoteAlone,
  isStaying,
  mustCatchUpFirst,
  sectorMismatchOf,
  shouldServe,
  situationOf,
  type Facts,
  type Situation,
} from './situation.ts';
import { isReleased, isUnderADevice } from './volumes.ts';

function problemOf(now: Situation): Problem | undefined {
  const { memory, volumes, established } = now;
  const disks = established.map((volume) => `${volume.disk} is ${diskOf(volume)}`).join(', ');
  if (now.active && memory.diskFailed) {
    const message =
      now.record.grant === 0
        ? `A backing disk has failed (${disks}), so the VM depends on the other site's copy. Repair the storage, or fail over with mode unplanned.`
        : `A backing disk has failed (${disks}), and the other site's copy may lack writes. Repair the storage. A failover needs acceptDataLoss.`;
    return { reason: 'DiskFailed', message };
  }
  if (mustCatchUpFirst(now)) {
    const message = `This copy is not known to be current (${disks}), so it stays on DRBD until it has synced. Restore the link, or mark the other site abandoned.`;
    return { reason: 'CopyNotCurrent', message };
  }
  if (!isStaying(now) && isUnderADevice(now)) {
    const message =
      "This copy goes down once the VM's last pod on this node has closed its disks. If that lasts, see why the pod does not end.";
    return { reason: 'DisksStillOpen', message };
  }
  const isAttached = now.drbd && established.every((volume) => diskOf(volume) !== 'Diskless');
  if (shouldServe(now) && isAttached && !now.inSync && !isFitToPromoteAlone(now)) {
    const message = `This copy is not known to hold every write (${disks}). It is promoted once it has synced with the other site; if that cannot be, fail over to this one with acceptDataLoss.`;
    return { reason: 'CannotPromote', message };
  }
  const mismatch = volumes.map((volume) => sectorMismatchOf(now, volume)).find(Boolean);
  if (mismatch) return mismatch;
  const small = volumes.find(({ number, sizeBytes = 0 }) => (now.backings.get(number) ?? Infinity) < sizeBytes);
  return (
    small && {
      reason: 'BackingTooSmall',
      message: `Claim ${small.backingClaim} holds ${now.backings.get(small.number)} bytes, and disk ${small.disk} needs ${small.sizeBytes}. Expand the claim.`,
    }
  );
}

function volumeReports({ backings, sectorSizes, drbd, memory }: Facts): ReplicaReport['volumes'] {
  const states = new Map(drbd?.volumes.map((state) => [state.number, state]));
  return [...new Set([...backings.keys(), ...states.keys(), ...memory.held])]
    .sort((a, b) => a - b)
    .map((number) => {
      const { minor, ...state } = states.get(number) ?? { minor: 0 };
      return { ...state, number, backingBytes: backings.get(number), sectorBytes: sectorSizes?.get(number) };
    });
}

/** What to tell the manager once there is nothing more to do. What is false or 0 is left out. */
export function reportOf(facts: Facts): ReplicaReport {
  const now = situationOf(facts);
  const { memory, drbd, record, access } = now;
  const exports = access?.paths.exports.flatMap(({ visit, isListening }) => (isListening ? visit : []));
  return {
    placement: facts.placement,
    address: facts.endpoint.address,
    role: drbd?.role,
    // The states in between last for moments, and each would cost a write.
    connection: drbd && (now.standAlone || drbd.connection === 'Connected' ? drbd.connection : 'Connecting'),
    frozen: drbd?.frozen || undefined,
    released: isReleased(now) || undefined,
    writable:
      (now.active && now.serving && now.volumes.length > 0 && (!isHosting(now) || hasDevices(now))) || undefined,
    inSync: now.inSync || undefined,
    seq: record.seq || undefined,
    epoch: record.epoch || undefined,
    wantsGrant: wantsGrant(now) || undefined,
    surrendered: memory.surrendered || undefined,
    confirmed: memory.confirmed || undefined,
    offer: offerOf(memory),
    echo: memory.echo,
    promotedEpoch: memory.promotedEpoch || undefined,
    demotedEpoch: memory.demotedEpoch || undefined,
    strandedEpoch: memory.strandedEpoch || undefined,
    syncedEpoch: memory.syncedEpoch || undefined,
    mayBeAhead: memory.mayBeAhead || undefined,
    diverged: isDiverged(now) || undefined,
    wholeVolumes: memory.whole.length > 0 ? memory.whole : undefined,
    diskFailed: memory.diskFailed || undefined,
    awaitsPoint: awaitedPoint(now),
    resyncPoint: memory.resyncPoint,
    tenure: access && memory.tenure,
    handedOver: memory.handedOver || undefined,
    exports: exports?.length ? exports : undefined,
    stateUsers: memory.stateUsers,
    volumes: volumeReports(facts),
    problem: problemOf(now),
  };
}
