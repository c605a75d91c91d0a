// What becomes of a protected VM's volumes when KubeVirt plugs a disk in, snapshots the VM, or restores it.
import { ANNOTATIONS, frontendClaimName, metadataClaimName } from '@site-recovery/api';
import { claimDisksOf, holdOf, isLive, type VirtualMachine } from '@site-recovery/kubevirt';
import { claimNamed, type Facts, type Side } from '../facts.ts';
import type { Plan } from '../plan.ts';
import { obstacleToRestart, pluggedVolumes } from '../restart/restart.ts';
import { specFor } from './resource-spec.ts';
import { hasRestoredState, inventoryOf, requestedOf, volumesOn } from './volumes.ts';

/** A disk's holder, metadata and frontend are named after it, so one that replaces it waits until those have gone. */
export function isNameFree({ active, replica }: Facts, { metadata: { name } }: VirtualMachine, disk: string): boolean {
  const isUsedOn = (side: Side): boolean =>
    [...volumesOn(side), ...(side.resource?.status?.placement?.volumes ?? [])].some((volume) => volume.disk === disk) ||
    [metadataClaimName(name, disk), frontendClaimName(name, disk)].some((claim) => claimNamed(side, claim));
  return !isUsedOn(active) && !isUsedOn(replica);
}

export function attachPluggedDisks(facts: Facts, vm: VirtualMachine): Plan {
  const { site, resource, vmi } = facts.active;
  const plugged = pluggedVolumes(facts, vm);
  if (!resource || holdOf(vm) || plugged.length === 0) return undefined;
  const opened = isLive(vmi) ? claimDisksOf(vmi.spec).map(({ claim }) => claim) : [];
  if (plugged.some(({ backingClaim }) => opened.includes(backingClaim))) return undefined;
  const volumes = resource.spec.volumes.map((volume) =>
    plugged.includes(volume) ? { ...volume, attach: true } : volume,
  );
  return (
    obstacleToRestart(facts, vm) ?? {
      do: 'attach',
      site,
      vm,
      existing: resource,
      spec: specFor(facts, facts.active, vm, volumes),
    }
  );
}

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
