// Chooses the next step in taking a VM off DRBD, from any phase. The active site comes first, and the replica last.
import { ANNOTATIONS, isCopy } from '@site-recovery/api';
import { disposableState } from '@site-recovery/arbitration';
import type { PersistentVolumeClaim } from '@site-recovery/kube';
import {
  held,
  holdOf,
  isLive,
  onPlainDisks,
  originalOf,
  withoutMarks,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import { dataClaimsOn } from '../claims/claims.ts';
import { holdStandby } from '../standby/hold.ts';
import type { Facts, Side } from '../facts.ts';
import { letVmGo, payOwedStart, withdrawHeldStart } from '../restart/let-go.ts';
import { restartRequired, routine, unreachable, type Plan } from '../plan.ts';
import { awaitVerdict, hasBadDiskOn, releaseClaims } from '../claims/removal.ts';
import { awaitStop } from '../restart/restart.ts';
import { deletedVolumeOn } from '../standby/backing-claims.ts';
import { isStateClaim, volumesOn } from '../disks/volumes.ts';
import { nextRecoveryStep } from '../recovery/decide.ts';
import { isReleasing } from '../disks/releasing.ts';

const holdsState = (side: Side): boolean =>
  volumesOn(side).some(({ persistentState, seed }) => persistentState && !seed);

function stopVm(facts: Facts): Plan {
  const { site, vm, vmi } = facts.active;
  if (!vm || !(originalOf(vm) || holdOf(vm))) return undefined;
  if (holdOf(vm)) return isLive(vmi) ? awaitStop(facts, vm) : undefined;
  if (facts.request.spec.restartPolicy === 'Manual' && isLive(vmi)) {
    return restartRequired(facts, 'it can go back to its plain disks');
  }
  return { do: holdsState(facts.active) ? 'holdToCopyState' : 'updateVm', site, vm, wanted: held(vm, 'Restart') };
}

const isHalfSynced = ({ report }: Side): boolean =>
  report?.volumes.some(({ disk }) => disk === 'Inconsistent') ?? false;

function activeDiskIsBad(facts: Facts): Plan {
  const { active, replica } = facts;
  if (replica.abandoned || active.resource?.metadata.deletionTimestamp) return undefined;
  const advice = `fail over to ${replica.name} with mode unplanned, and it is unprotected there`;
  if (hasBadDiskOn(active) && !facts.assessment.hasNoBetterCopy) {
    const whileSyncing = isHalfSynced(replica)
      ? `let ${replica.name} finish its sync over a working link, and then `
      : '';
    const message = `The disks on ${active.name} are not current, so the VM cannot go back to them. Repair them, or ${whileSyncing}${advice}.`;
    return { reason: 'DiskFailed', message };
  }
  const deleted = active.vm && facts.request.status?.protectedAt ? deletedVolumeOn(active) : undefined;
  const message = `Claim ${deleted?.backingClaim} is being deleted on ${active.name}, so the VM cannot go back to it: ${advice}.`;
  return deleted && { reason: 'ClaimDeleted', message };
}

function restoreActive(facts: Facts): Plan {
  const { active, request } = facts;
  const { site, vm, resource } = active;
  if (active.abandoned) return undefined;
  if (!active.reachable) return unreachable(active);
  const recovery = facts.assessment.record?.pointRecovery;
  if (recovery) return nextRecoveryStep(facts, recovery);
  const blocked = withdrawHeldStart(active) ?? payOwedStart(active) ?? activeDiskIsBad(facts) ?? stopVm(facts);
  if (blocked) return blocked;
  if (resource?.metadata.deletionTimestamp) return isReleasing(active);
  if (resource) {
    const pending = awaitVerdict(facts, volumesOn(active), true);
    if (pending) return pending;
    return { do: vm && holdsState(active) ? 'moveStateOutAndDelete' : 'deleteResource', site, resource };
  }
  // Claims come before the VM, which may need its parked state back in order to start.

  const isState = ({ metadata }: PersistentVolumeClaim): boolean =>
    vm !== undefined && isStateClaim(request.spec.virtualMachine.name, metadata.name);
  const release = releaseClaims(facts, active, dataClaimsOn(active), isState, disposableState);
  if (release || !vm) return release;
  const as = request.spec.afterUnprotect === 'Halt' ? 'retired' : 'unprotected';
  return holdOf(vm) ? letVmGo(active, vm, as) : { do: 'updateVm', site, vm, wanted: withoutMarks(vm) };
}

/** It keeps the user's labels, by which a policy would otherwise protect its stale disks. */
const superseded = (vm: VirtualMachine): VirtualMachine => ({
  ...vm,
  metadata: { ...vm.metadata, annotations: { ...vm.metadata.annotations, [ANNOTATIONS.superseded]: 'true' } },
});

function clearReplica(facts: Facts): Plan {
  const { replica } = facts;
  const { site, vm, resource } = replica;
  if (replica.abandoned) return undefined;
  if (!replica.reachable) return unreachable(replica);
  if (resource) return resource.metadata.deletionTimestamp ? isReleasing(replica) : { do: 'dropReplica', site };
  if (vm?.metadata.deletionTimestamp) {
    const finalizers = vm.metadata.finalizers?.join(', ');
    return routine('Releasing', `The standby on ${replica.name} is being deleted, and waits for ${finalizers}.`);
  }
  if (vm && isCopy(vm)) return { do: 'deleteVm', site, vm };
  // The user's own VM stays, halted, since its disks are no longer the current ones.
  if (vm) return { do: 'restoreVm', site, vm, wanted: superseded(withoutMarks(onPlainDisks(vm))) };
  return releaseClaims(facts, replica, dataClaimsOn(replica), isCopy);
}

/** Undefined once nothing of the protection is left. */
export const nextUnprotectStep = (facts: Facts): Plan =>
  holdStandby(facts) ?? restoreActive(facts) ?? clearReplica(facts);
