// What becomes of the TPM and EFI state when the VM turns migratable, is snapshotted, or is restored.
import { ANNOTATIONS } from '@site-recovery/api';
import { holdOf, isLive, type VirtualMachine } from '@site-recovery/kubevirt';
import { claimNamed, type Facts } from '../facts.ts';
import type { Plan } from '../plan.ts';
import { specFor } from '../disks/resource-spec.ts';
import { hasRestoredState, inventoryOf, requestedOf, volumesOn } from '../disks/volumes.ts';

export function growStateClaim({ active }: Facts): Plan {
  const { backingClaim = '', slotBytes = 0 } = volumesOn(active).find(({ persistentState }) => persistentState) ?? {};
  const claim = claimNamed(active, backingClaim);
  const isShort = claim && requestedOf(claim) < 2 * slotBytes;
  return isShort ? { do: 'growClaim', site: active.site, claim, storage: String(2 * slotBytes) } : undefined;
}

/** A snapshot takes the state from a claim of KubeVirt's own kind, so that it can be restored without Site Recovery. */
export function copyStateForSnapshot({ active }: Facts, vm: VirtualMachine): Plan {
  const { site, resource, claims } = active;
  const snapshot = vm.status?.snapshotInProgress;
  const copy = claims.find(({ metadata }) => metadata.annotations?.[ANNOTATIONS.stateCopiedFor]);
  if (copy) {
    const isCurrent = copy.metadata.annotations?.[ANNOTATIONS.stateCopiedFor] === snapshot;
    return isCurrent ? undefined : { do: 'forgetStateCopy', site, claim: copy };
  }
  const hasState = volumesOn(active).some(({ persistentState, attach, seed }) => persistentState && attach && !seed);
  return resource && snapshot && hasState ? { do: 'copyStateFor', site, resource, snapshot } : undefined;
}

/** Restored state is copied in as the first was. Until then the volume counts as one that is being added. */
export function reseedState(facts: Facts, vm: VirtualMachine): Plan {
  const { active } = facts;
  const state = inventoryOf(facts, vm).kept.find(({ persistentState }) => persistentState);
  if (!state || state.seed || !hasRestoredState(active) || holdOf(vm)?.purpose !== 'Restart' || isLive(active.vmi))
    return undefined;
  const volumes = volumesOn(active).map((volume) => (volume === state ? { ...volume, seed: true } : volume));
  return {
    do: 'writeResource',
    site: active.site,
    existing: active.resource,
    spec: specFor(facts, active, vm, volumes),
  };
}
