// What becomes of a protected VM's volumes when KubeVirt plugs a disk in or replaces one.
import { frontendClaimName, metadataClaimName } from '@site-recovery/api';
import { claimDisksOf, holdOf, isLive, type VirtualMachine } from '@site-recovery/kubevirt';
import { claimNamed, type Facts, type Side } from '../facts.ts';
import type { Plan } from '../plan.ts';
import { obstacleToRestart, pluggedVolumes } from '../restart/restart.ts';
import { specFor } from '../disks/resource-spec.ts';
import { volumesOn } from '../disks/volumes.ts';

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
