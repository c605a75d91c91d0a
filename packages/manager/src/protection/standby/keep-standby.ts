// Keeps the halted twin on the other site current, so that a failover reads nothing from a lost site.
import type { Problem } from '@site-recovery/api';
import { isAlreadyExists, jsonEqual } from '@site-recovery/kube';
import { standbyOf, translationFrom, virtualMachines, type VirtualMachine } from '@site-recovery/kubevirt';
import { disownSpec } from '../../sites/vm-ownership.ts';
import { updateVm } from '../../sites/vm-power.ts';
import { excludedClaimsOf, findClaim, type Facts } from '../facts.ts';
import { notReady } from '../restart.ts';
import type { Catalogs } from '../take-on-disks.ts';
import { passingDisks, unsupportedVolumes, vmIsTaken } from '../validate.ts';
import { volumesOn } from '../volumes.ts';
import { carryDependencies, dependencyKeysOf, sweepDependencies } from './dependencies.ts';
import { missingOnTarget, unfitNode } from './prerequisites.ts';

async function writeStandby(facts: Facts, catalogs: Catalogs, vm: VirtualMachine): Promise<Problem[]> {
  const { zone, active, replica } = facts;
  const { site } = catalogs[replica.site];
  const existing = replica.vm;
  const wanted = standbyOf(vm, translationFrom(active.site, zone.spec.mappings), existing);
  if (existing) {
    await updateVm(site, existing, wanted);
    if (jsonEqual(dependencyKeysOf(existing), dependencyKeysOf(wanted))) return [];
    const both = Object.values(catalogs);
    for (const catalog of both) await sweepDependencies(vm.metadata.namespace, catalog, both);
    return [];
  }
  try {
    await disownSpec(site.client, await site.client.create(virtualMachines, wanted));
    return [];
  } catch (error) {
    if (!isAlreadyExists(error)) throw error;
    return [vmIsTaken(vm.metadata.name, replica.name)];
  }
}

/** Resolves to what would keep the VM from starting on the other site. Both sites must be reachable. */
export async function keepStandby(facts: Facts, catalogs: Catalogs, vm: VirtualMachine): Promise<Problem[]> {
  const { request, active, replica } = facts;
  const [here, there] = [catalogs[active.site], catalogs[replica.site]];
  const dependencies = await carryDependencies(vm, here, there);
  const unplaced = notReady({ ...replica, isHeard: true }, volumesOn(replica));
  const blanks = excludedClaimsOf(facts, vm).filter((claim) => !findClaim(replica, claim));
  return [
    ...(await writeStandby(facts, catalogs, vm)),
    ...dependencies,
    ...(await missingOnTarget(facts, there, vm)),
    ...unsupportedVolumes(request, vm),
    ...passingDisks(request, vm, active.vmi),
    ...(unplaced ? [unplaced] : unfitNode(replica, there, vm)),
    ...blanks.map((claim) => ({ reason: 'ClaimNotFound', message: `Claim ${claim} is not yet on ${replica.name}.` })),
  ];
}
