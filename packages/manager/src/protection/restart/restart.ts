// The one restart that puts DRBD under a VM's disks, or takes it from under one that is no longer replicated.
import { findCondition, frontendClaimName, type DrbdVolume } from '@site-recovery/api';
import { jsonEqual } from '@site-recovery/kube';
import {
  frontendDisksOf,
  held,
  holdOf,
  isLive,
  onFrontends,
  originalOf,
  PERSISTENT_STATE_DISK,
  PERSISTENT_STATE_LABEL,
  unpinnedIdentity,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import { claimNamed, reportedVolume, type Facts, type Side } from '../facts.ts';
import { letVmGo } from './let-go.ts';
import { restartRequired, routine, type Plan, type Wait } from '../plan.ts';
import { awaitVerdict, wouldRollBack } from '../claims/removal.ts';
import { sectorsDiffer } from '../claims/sectors.ts';
import { specFor } from '../disks/resource-spec.ts';
import { capacityOf, hasRestoredState, inventoryOf, volumesOn } from '../disks/volumes.ts';

export const SYNC_QUEUED = routine(
  'SyncQueued',
  "Other VMs are syncing. The zone's spec.replication.maxConcurrentSyncs says how many may at once.",
);

const disksOf = (volumes: DrbdVolume[]): string[] =>
  volumes.flatMap(({ disk, persistentState }) => (persistentState ? [] : [disk]));

/** The disks that were put on their frontends as they were plugged in, and that DRBD has yet to take. */
export const pluggedVolumes = (facts: Facts, vm: VirtualMachine): DrbdVolume[] =>
  inventoryOf(facts, vm).kept.filter(({ attach, disk }) => !attach && frontendDisksOf(vm).includes(disk));

export function needsRestart(facts: Facts, vm: VirtualMachine): boolean {
  const { kept, added } = inventoryOf(facts, vm);
  const plugged = pluggedVolumes(facts, vm);
  const known = frontendDisksOf(vm).filter((disk) => !added.some(({ name }) => name === disk));
  return (
    kept.some((volume) => !volume.attach && !plugged.includes(volume)) ||
    !jsonEqual(known.sort(), disksOf(kept).sort()) ||
    hasRestoredState(facts.active)
  );
}

/** Why a site could not take these volumes now. */
export function notReady(side: Side, volumes: DrbdVolume[]): Wait | undefined {
  const placed = findCondition(side.resource, 'Placed');
  const on = `On ${side.name}: `;
  if (placed?.status !== 'True') {
    const { reason = 'Starting', message = 'the workload control plane has not placed the copy yet.' } = placed ?? {};
    if (reason !== 'Starting') return { reason, message: on + message };
    return routine('Provisioning', `Volumes are being attached on ${side.name}. The DRBDResource there says which.`);
  }
  if (side.report?.problem) return { ...side.report.problem, message: on + side.report.problem.message };
  const isMeasured = ({ number, volumeMode, sizeBytes = Infinity }: DrbdVolume): boolean => {
    const bytes = reportedVolume(side, number)?.backingBytes;
    return bytes !== undefined && (volumeMode === 'Filesystem' || bytes >= sizeBytes);
  };
  if (side.isHeard && volumes.every(isMeasured)) return undefined;
  const node = side.resource?.status?.placement?.node;
  return routine('Provisioning', `${on}waiting for the agent on node ${node} to measure the disks.`);
}

/** The VM goes down only once nothing else can keep it down. */
export function obstacleToRestart(facts: Facts, vm: VirtualMachine): Wait | undefined {
  const { kept, added } = inventoryOf(facts, vm);
  if (added.length > 0) return routine('Provisioning', `Disk ${added[0]?.name} is not replicated yet.`);
  const rollBack = wouldRollBack(facts, vm);
  if (rollBack) return rollBack;
  return (
    notReady(facts.active, kept) ??
    notReady(facts.replica, kept) ??
    sectorsDiffer(facts, kept) ??
    lacksRoom(facts.replica, kept)
  );
}

/** A disk.img is sparse, so its size says nothing of the room for it. */
function lacksRoom(side: Side, volumes: DrbdVolume[]): Wait | undefined {
  const small = volumes.find(
    ({ attach, volumeMode, backingClaim, claimBytes }) =>
      !attach && volumeMode === 'Filesystem' && capacityOf(claimNamed(side, backingClaim)) < claimBytes,
  );
  return (
    small && routine('Provisioning', `Claim ${small.backingClaim} is growing to its source's size on ${side.name}.`)
  );
}

/** Nobody has asked for a restart that only takes on state which has appeared by itself, as by a new preference. */
function isUnasked(facts: Facts, vm: VirtualMachine): boolean {
  const { spec, status } = facts.request;
  const waiting = inventoryOf(facts, vm).kept.filter(({ attach }) => !attach);
  const isListed = spec.disks?.some(({ name }) => name === PERSISTENT_STATE_DISK);
  return !!status?.protectedAt && !isListed && waiting.length === 1 && waiting[0]?.persistentState === true;
}

/** What to tell the user, if it is for them to stop the VM. */
export function userMustStop(facts: Facts, vm: VirtualMachine): Wait | undefined {
  if (facts.request.spec.restartPolicy === 'Manual') return restartRequired(facts, 'its disks can be changed');
  if (!isUnasked(facts, vm)) return undefined;
  const message = `The VM has gained TPM or EFI state, and replicating that takes a restart. Stop the VM on ${facts.active.name} and start it again, or list ${PERSISTENT_STATE_DISK} in spec.disks to have it restarted.`;
  return { reason: 'RestartRequired', message, poll: true };
}

export function beginRestart(facts: Facts, vm: VirtualMachine, maySync: boolean): Plan {
  const { active } = facts;
  if (holdOf(vm) || !needsRestart(facts, vm)) return undefined;
  const obstacle = obstacleToRestart(facts, vm);
  if (obstacle) return obstacle;
  const manual = userMustStop(facts, vm);
  // A launcher that is starting on another node than the holders' would wait for ever for the claims that they have.
  const hasNoGuestYet = !originalOf(vm) && active.vmi?.status?.phase === 'Scheduling';
  if (manual && isLive(active.vmi) && !hasNoGuestYet) return manual;
  if (!manual && !maySync) return SYNC_QUEUED;
  // Some of the VM's identity shows only while it runs, so it is saved in the write that stops it.
  const pinned = onFrontends(vm, frontendDisksOf(vm), unpinnedIdentity(vm, active.vmi), active.resource?.spec.mobility);
  const copiesState = volumesOn(active).some(({ persistentState, seed }) => persistentState && seed);
  return { do: copiesState ? 'holdToCopyState' : 'updateVm', site: active.site, vm, wanted: held(pinned, 'Restart') };
}

function notWritable(facts: Facts, vm: VirtualMachine): Wait | undefined {
  const { active, assessment } = facts;
  const volumes = volumesOn(active);
  const isUp = ({ number }: DrbdVolume): boolean => reportedVolume(active, number)?.disk === 'UpToDate';
  const holdsMore = (active.report?.volumes.length ?? 0) > volumes.length;
  if (assessment.promoted && volumes.every(isUp) && !holdsMore) return undefined;
  const starting = `DRBD is taking the disks of VM ${vm.metadata.name} on ${active.name}.`;
  return assessment.problem ?? notReady(active, volumes) ?? routine('Restarting', starting);
}

/** A VM that was stopped is held without being halted, and KubeVirt may have been starting it just then. */
export function awaitStop({ active }: Facts, vm: VirtualMachine): Plan {
  const wanted = held(vm, 'Restart');
  if (wanted.spec.runStrategy !== vm.spec.runStrategy) return { do: 'updateVm', site: active.site, vm, wanted };
  const why = holdOf(vm)?.evicted ? 'as it was evicted from its node' : 'so that its disks can be changed';
  return routine('Restarting', `The VM is shutting down on ${active.name}, ${why}.`, true);
}

export function finishRestart(facts: Facts, vm: VirtualMachine): Plan {
  const { active } = facts;
  const { site, resource } = active;
  if (holdOf(vm)?.purpose !== 'Restart' || !resource) return undefined;
  if (isLive(active.vmi)) return awaitStop(facts, vm);
  // The other site may not be ready for a change of disks, which then gets a restart of its own.
  if (holdOf(vm)?.evicted) return letVmGo(active, vm, 'protected');

  const rollBack = wouldRollBack(facts, vm);
  if (rollBack) return rollBack;
  const { kept, dropped, added } = inventoryOf(facts, vm);
  const swapped = onFrontends(vm, disksOf(kept), {}, resource.spec.mobility);
  const shapeOf = (each: VirtualMachine): unknown => [frontendDisksOf(each), originalOf(each)?.mobility];
  if (!jsonEqual(shapeOf(swapped), shapeOf(vm))) return { do: 'updateVm', site, vm, wanted: swapped };
  if (kept.some(({ sizeBytes }) => sizeBytes === undefined)) return notReady(active, kept);
  if (dropped.length > 0 || kept.some(({ attach }) => !attach)) {
    const pending = awaitVerdict(facts, dropped);
    if (pending) return pending;
    const attached = kept.map((volume) => ({ ...volume, attach: true }));
    return { do: 'attach', site, vm, existing: resource, spec: specFor(facts, active, vm, attached) };
  }

  if (holdOf(vm)?.restored && added.length > 0)
    return routine('Restoring', 'The restored disks are being put on DRBD.');
  const waiting = notWritable(facts, vm);
  if (waiting) return waiting;
  const state = kept.find(({ persistentState }) => persistentState);
  if (state?.seed) return { do: 'moveStateIn', site, resource };
  const stateClaim = state && claimNamed(active, frontendClaimName(vm.metadata.name, state.disk));
  if (state && !stateClaim?.metadata.labels?.[PERSISTENT_STATE_LABEL]) {
    return routine('Restarting', "The VM's TPM and EFI state is being put in place.");
  }
  return letVmGo(active, vm, 'protected');
}
