// Keeps the halted twin on the other site current, so that a failover reads nothing from a lost site.
import type { Problem, StandbyReport } from '@site-recovery/api';
import { isAlreadyExists, jsonEqual } from '@site-recovery/kube';
import {
  failureOf,
  standbyOf,
  translationFrom,
  virtualMachines,
  withOwnValues,
  type Fitted,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import { disownFields } from '../../sites/field-ownership.ts';
import { updateVm } from '../../sites/vm-power.ts';
import type { Catalogs } from '../catalog.ts';
import { provideDataVolumes } from '../claims/data-volumes.ts';
import { excludedClaimsOf, findClaim, portabilityIn, type Facts } from '../facts.ts';
import { placedOnReplica } from '../override.ts';
import { notReady } from '../restart/restart.ts';
import { passingDisks, unsupportedVolumes, vmIsTaken } from '../disks/validate.ts';
import { volumesOn } from '../disks/volumes.ts';
import { sharedBackingClaims } from './backing-claims.ts';
import { carryDependencies, dependencyKeysOf, sweepDependencies, watchInstancetype } from './dependencies.ts';
import { fitToReplica, provideNetworkSecret, standbyIsFailing } from './fit.ts';
import { missingOnTarget, unfitNode } from './prerequisites.ts';
import { shareSurroundings } from './surroundings.ts';

async function writeStandby(facts: Facts, catalogs: Catalogs, vm: VirtualMachine): Promise<Problem[]> {
  const { zone, active, replica } = facts;
  const { site } = catalogs[replica.site];
  const existing = replica.vm;
  const wanted = standbyOf(vm, translationFrom(active.site, zone.spec.mappings), existing);
  const hasSameTemplates = existing && jsonEqual(existing.spec.dataVolumeTemplates, wanted.spec.dataVolumeTemplates);
  if (!hasSameTemplates || failureOf(existing)) await provideDataVolumes(site, wanted, 'ours');
  if (existing) {
    await updateVm(site, existing, wanted);
    if (jsonEqual(dependencyKeysOf(existing), dependencyKeysOf(wanted))) return [];
    const both = Object.values(catalogs);
    for (const catalog of both) await sweepDependencies(vm.metadata.namespace, catalog, both);
    return [];
  }
  try {
    await disownFields(site.client, virtualMachines, await site.client.create(virtualMachines, wanted));
    return [];
  } catch (error) {
    if (!isAlreadyExists(error)) throw error;
    return [vmIsTaken(vm.metadata.name, replica.name)];
  }
}

/** A standby must never name a Secret that is somebody else's, so it stays as it was until that name is free. */
export async function provideStandby(facts: Facts, catalogs: Catalogs, fitted: Fitted): Promise<Problem[]> {
  const taken = await provideNetworkSecret(catalogs[facts.replica.site], fitted);
  return taken.length > 0 ? taken : writeStandby(facts, catalogs, fitted.vm);
}

export interface StandbyState {
  /** What would keep the VM from starting on the other site. */
  problems: Problem[];
  report?: StandbyReport;
}

/** Both sites must be reachable. */
export async function keepStandby(facts: Facts, catalogs: Catalogs, vm: VirtualMachine): Promise<StandbyState> {
  const { request, active, replica } = facts;
  const [here, there] = [catalogs[active.site], catalogs[replica.site]];
  const dependencies = await carryDependencies(withOwnValues(vm), here, there, portabilityIn(facts));
  const fitted = fitToReplica(facts, here, vm);
  await watchInstancetype(there, replica.vm);
  await shareSurroundings(facts, catalogs);
  const unplaced = notReady({ ...replica, isHeard: true }, volumesOn(replica));
  const blanks = excludedClaimsOf(facts, vm).filter((claim) => !findClaim(replica, claim));
  const failure = failureOf(replica.vm);
  const problems = [
    ...sharedBackingClaims(facts, active, here),
    ...sharedBackingClaims(facts, replica, there),
    ...(await provideStandby(facts, catalogs, fitted)),
    ...dependencies,
    ...(await missingOnTarget(facts, catalogs, vm)),
    ...unsupportedVolumes(request, vm),
    ...passingDisks(request, vm, active.vmi),
    ...(unplaced
      ? [unplaced]
      : unfitNode({ ...facts, instancetype: placedOnReplica(facts, vm).instancetype }, there, fitted.vm)),
    ...blanks.map((claim) => ({ reason: 'ClaimNotFound', message: `Claim ${claim} is not yet on ${replica.name}.` })),
    ...(failure ? [standbyIsFailing(facts, failure)] : []),
  ];
  return { problems, report: fitted.report };
}
