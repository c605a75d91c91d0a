// Chooses what protection does next. Every planner is asked, so that one that waits never holds up another.
import { ANNOTATIONS, formatBytes, frontendClaimName, isCopy, type DrbdVolume } from '@site-recovery/api';
import { jsonEqual } from '@site-recovery/kube';
import {
  claimDisksOf,
  frontendDisksOf,
  holdOf,
  isLive,
  onFrontends,
  originalOf,
  unpinnedIdentity,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import {
  dataClaimsOn,
  isOfWrongClass,
  raisedRequest,
  replicaBytesFor,
  replicaClaims,
  stateBackingClaim,
  type WantedClaim,
} from './claims/claims.ts';
import { claimNamed, excludedClaimsOf, findClaim, type Facts, type Side } from './facts.ts';
import { payOwedStart, startFailure, withdrawHeldStart } from './restart/let-go.ts';
import { isAction, routine, unreachable, type Decision, type Plan } from './plan.ts';
import { awaitVerdict, discardBlankClaim, releaseClaims, settleLeaving, withdrawRemoval } from './claims/removal.ts';
import { activeIsDroppingDisk, replicaVolumes, specFor, writeIfChanged } from './disks/resource-spec.ts';
import {
  beginRestart,
  finishRestart,
  needsRestart,
  notReady,
  obstacleToRestart,
  SYNC_QUEUED,
  userMustStop,
} from './restart/restart.ts';
import { withSlots } from './disks/mobility.ts';
import { attachPluggedDisks, isNameFree } from './joining/plugged-disks.ts';
import { copyStateForSnapshot, growStateClaim, reseedState } from './state/changes.ts';
import { discardUnfitReplica } from './claims/sectors.ts';
import { deletedBackingClaim } from './standby/backing-claims.ts';
import { holdStandby } from './standby/hold.ts';
import { currentVolume, inventoryOf, metadataBytesFor, requestedOf, volumesOn } from './disks/volumes.ts';
import { leaveEstrangedReplica, nextRecoveryStep } from './recovery/decide.ts';

type Planner = (facts: Facts, vm: VirtualMachine, maySync: boolean) => Plan;

function updateActiveResource(facts: Facts, vm: VirtualMachine): Plan {
  const { active } = facts;
  const { dropped } = inventoryOf(facts, vm);
  const opened = isLive(active.vmi) ? claimDisksOf(active.vmi.spec).map(({ claim }) => claim) : [];
  const isInUse = ({ disk }: DrbdVolume): boolean =>
    frontendDisksOf(vm).includes(disk) || opened.includes(frontendClaimName(vm.metadata.name, disk));
  const leaving = dropped.filter((volume) => !isInUse(volume));
  const pending = awaitVerdict(facts, leaving);
  const volumes = volumesOn(active).filter((volume) => pending || !leaving.includes(volume));
  const current = volumes.map((volume) => withSlots(currentVolume(volume, facts), facts, vm));
  return writeIfChanged(active, specFor(facts, active, vm, current)) ?? pending;
}

const takeOnNewDisks: Planner = (facts, vm) => {
  const isUnknown = (claim: string): boolean => !findClaim(facts.active, claim);
  const { added } = inventoryOf(facts, vm);
  if (!added.every(({ name }) => isNameFree(facts, vm, name)))
    return routine('Releasing', 'A disk that has been replaced is leaving DRBD first.');
  const hasChanged = added.length > 0 || excludedClaimsOf(facts, vm).some(isUnknown);
  return hasChanged && facts.replica.reachable ? { do: 'takeOnDisks', site: facts.active.site } : undefined;
};

/** Forgets a disk that the user has removed, pins a new interface's address, and brings an older release's VM up to date. */
const updateOriginal: Planner = (facts, vm) => {
  const { site, vmi, resource } = facts.active;
  if (!originalOf(vm) || holdOf(vm)) return undefined;
  const wanted = onFrontends(vm, frontendDisksOf(vm), unpinnedIdentity(vm, vmi), resource?.spec.mobility);
  return jsonEqual(wanted, vm) ? undefined : { do: 'updateVm', site, vm, wanted };
};

function provide(facts: Facts, side: Side, wanted: WantedClaim[]): Plan {
  const { site } = side;
  const missing = wanted.filter(({ claim }) => !findClaim(side, claim.metadata.name));
  if (missing.length > 0) return { do: 'provideClaims', site, claims: missing };
  for (const { claim } of wanted) {
    const existing = claimNamed(side, claim.metadata.name);
    if (existing && isOfWrongClass(existing, claim)) return discardBlankClaim(facts, side, existing);
  }
  return undefined;
}

const provideStateClaim: Planner = (facts, vm) => {
  const state = volumesOn(facts.active).find(({ persistentState, attach }) => persistentState && !attach);
  return state && provide(facts, facts.active, [{ claim: stateBackingClaim(facts, vm, state.claimBytes) }]);
};

const provideReplicaClaims: Planner = (facts, vm) => provide(facts, facts.replica, replicaClaims(facts, vm));

const growReplicaClaims: Planner = ({ active, replica }) => {
  for (const volume of volumesOn(active)) {
    const claim = claimNamed(replica, volume.backingClaim);
    const storage =
      claim && raisedRequest(claim, claimNamed(active, volume.backingClaim), replicaBytesFor(volume, active));
    if (claim && storage) return { do: 'growClaim', site: replica.site, claim, storage };
  }
  return undefined;
};

/** Of two claims with its label, KubeVirt takes either. */
const parkReplicaState: Planner = ({ replica }) => {
  const isReplicated = volumesOn(replica).some(({ persistentState, attach }) => persistentState && attach);
  return isReplicated && replica.plainState
    ? { do: 'parkState', site: replica.site, claim: replica.plainState }
    : undefined;
};

/** A DRBDResource that DRBD never had goes with its last blank claim. */
function dropBlankResource(side: Side): Plan {
  const { site, resource } = side;
  const isGoing = ({ attach, backingClaim }: DrbdVolume): boolean =>
    !attach && !!claimNamed(side, backingClaim)?.metadata.deletionTimestamp;
  return resource && volumesOn(side).length > 0 && volumesOn(side).every(isGoing)
    ? { do: 'deleteResource', site, resource }
    : undefined;
}

const updateReplicaResource: Planner = (facts, vm, maySync) => {
  const { replica } = facts;
  const volumes = replicaVolumes(facts, maySync);
  if (volumes.some(({ backingClaim }) => !claimNamed(replica, backingClaim))) return undefined;
  if (replica.resource?.metadata.deletionTimestamp) {
    return routine('Provisioning', `An earlier copy on ${replica.name} is being deleted.`);
  }
  if (volumes.length === 0 && !volumesOn(replica).some(({ attach }) => attach)) return dropBlankResource(replica);
  if (activeIsDroppingDisk(facts)) return routine('Releasing', `DRBD is letting go of a disk on ${facts.active.name}.`);
  const write = settleLeaving(facts, volumes) ?? writeIfChanged(replica, specFor(facts, replica, vm, volumes));
  return write ?? (hasQueuedVolume(facts) && !maySync ? SYNC_QUEUED : undefined);
};

const checkGrowth: Planner = (facts) => {
  for (const volume of volumesOn(facts.active)) {
    const bytes = requestedOf(claimNamed(facts.active, volume.backingClaim));
    if (!volume.attach || bytes <= volume.claimBytes) continue;
    if (metadataBytesFor(bytes) <= volume.metadataBytes) {
      return routine('Growing', `Disk ${volume.disk} grows once claim ${volume.backingClaim} has grown on both sites.`);
    }
    return {
      reason: 'MetadataTooSmall',
      message: `Disk ${volume.disk} keeps its size: ${formatBytes(bytes)} needs ${formatBytes(metadataBytesFor(bytes))} of metadata. Protect the VM anew with a larger drbdMetadataConfig.size.`,
    };
  }
  return undefined;
};

/** A removed disk's claim stays with the user on the active site. Its replica is deleted, unless `settleLeaving` has kept it. */
function releaseUnusedClaims(facts: Facts, vm: VirtualMachine, side: Side): Plan {
  const { active, replica } = facts;
  const { added } = inventoryOf(facts, vm);
  const needed = new Set([
    ...[...volumesOn(active), ...volumesOn(side)].map(({ backingClaim }) => backingClaim),
    ...added.map(({ claim }) => claim),
    ...excludedClaimsOf(facts, vm),
  ]);
  const held = side.resource?.status?.placement?.volumes.map(({ backingVolume }) => backingVolume) ?? [];
  const unused = dataClaimsOn(side).filter(
    ({ metadata, spec }) =>
      !needed.has(metadata.name) &&
      !held.includes(spec?.volumeName ?? '') &&
      !metadata.annotations?.[ANNOTATIONS.parkedState],
  );
  return releaseClaims(facts, side, unused, (claim) => side === replica && isCopy(claim));
}

const unplacedCopy: Planner = ({ active }) => {
  const isHomeless = !active.resource?.status?.placement && volumesOn(active).some(({ attach }) => attach);
  const wait = isHomeless ? notReady(active, []) : undefined;
  if (!wait || wait.isRoutine || wait.reason === 'Releasing') return undefined;
  return { ...wait, message: `The VM cannot run, as no node has its copy. ${wait.message}` };
};

const ON_ACTIVE: Planner[] = [
  ({ active }) => withdrawHeldStart(active) ?? payOwedStart(active),
  withdrawRemoval,
  provideStateClaim,
  copyStateForSnapshot,
  reseedState,
  // Sizes are pinned first, since a held VM's volumes attach at the size that they have then.
  (facts, vm) => (volumesOn(facts.active).some(({ attach }) => !attach) ? updateActiveResource(facts, vm) : undefined),
  finishRestart,
  updateActiveResource,
  updateOriginal,
  (facts, vm) => releaseUnusedClaims(facts, vm, facts.active),
  unplacedCopy,
  ({ active }) => startFailure(active),
  (facts) => deletedBackingClaim(facts, facts.active) ?? deletedBackingClaim(facts, facts.replica),
];

const ON_BOTH: Planner[] = [
  updateReplicaResource,
  provideReplicaClaims,
  discardUnfitReplica,
  growReplicaClaims,
  growStateClaim,
  parkReplicaState,
  takeOnNewDisks,
  attachPluggedDisks,
  beginRestart,
  (facts, vm) => releaseUnusedClaims(facts, vm, facts.replica),
  checkGrowth,
];

function hasQueuedVolume({ active, replica }: Facts): boolean {
  const isAttachedThere = (number: number): boolean =>
    volumesOn(replica).some((volume) => volume.number === number && volume.attach);
  return volumesOn(active).some(({ number, attach }) => attach && !isAttachedThere(number));
}

/** Whether the VM is about to begin a first sync, and so needs one of the zone's slots. */
export function wantsSyncSlot(facts: Facts): boolean {
  const { vm } = facts.active;
  if (!vm || !facts.replica.reachable || facts.assessment.areEstranged) return false;
  if (hasQueuedVolume(facts)) return true;
  if (!needsRestart(facts, vm) || userMustStop(facts, vm)) return false;
  return holdOf(vm) !== undefined || obstacleToRestart(facts, vm) === undefined;
}

/** Once DRBD has run, a missing copy is never made anew: the replica may be all that is left. */
function withoutActiveCopy({ request, active, replica }: Facts): Plan {
  const hasBegun = request.status?.protectedAt !== undefined || volumesOn(replica).some(({ attach }) => attach);
  if (hasBegun || active.resource) {
    return {
      reason: 'CopyMissing',
      message: `The VM or its DRBDResource is gone from ${active.name}. If it runs there on its plain disks, delete this request, which keeps the replica. To start it from the replica, which lacks what it has written since, stop it there and fail over to ${replica.name} with mode unplanned and acceptDataLoss.`,
      isFatal: true,
    };
  }
  return replica.reachable ? { do: 'takeOnDisks', site: active.site } : undefined;
}

export function decide(facts: Facts, maySync: boolean): Decision {
  const { active, replica } = facts;
  const { vm, resource } = active;
  const plans = [holdStandby(facts), withdrawHeldStart(replica)];
  const { record, areEstranged } = facts.assessment;
  if (active.reachable && record?.pointRecovery) {
    plans.push(nextRecoveryStep(facts, record.pointRecovery));
  } else if (active.reachable && vm?.status?.restoreInProgress) {
    plans.push(
      routine('Restoring', `VirtualMachineRestore ${vm.status.restoreInProgress} is under way on ${active.name}.`),
    );
  } else if (active.reachable && vm && resource && !resource.metadata.deletionTimestamp) {
    const onBoth = areEstranged ? [leaveEstrangedReplica] : ON_BOTH;
    const planners = [...ON_ACTIVE, ...(replica.reachable ? onBoth : [])];
    plans.push(...planners.map((planner) => planner(facts, vm, maySync)));
  } else if (active.reachable) {
    plans.push(withoutActiveCopy(facts));
  }
  plans.push(...[active, replica].filter(({ reachable }) => !reachable).map(unreachable));
  return { action: plans.find(isAction), waits: plans.flatMap((plan) => (plan && !isAction(plan) ? plan : [])) };
}
