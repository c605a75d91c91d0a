// Validates the disks that are new to protection, and only then touches the VM and its claims.
import { LABELS, vmId, vmKey, type Problem } from '@site-recovery/api';
import { persistentVolumeClaims, type PersistentVolumeClaim } from '@site-recovery/kube';
import {
  dataVolumes,
  PERSISTENT_STATE_DISK,
  plainDisksOf,
  translationFrom,
  virtualMachineInstances,
  virtualMachines,
  type ClaimDisk,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { Catalogs } from '../catalog.ts';
import { firstDiskOf, stateBackingClaim } from '../claims/claims.ts';
import { examineTakenClaim } from '../claims/taken-claim.ts';
import { claimNamed, findClaim, isExcluded, vmNameOf, type Facts } from '../facts.ts';
import { findPlainState } from '../state/persistent-state.ts';
import { specFor } from '../disks/resource-spec.ts';
import { missingDependencies, missingMetadataClasses, missingOnTarget } from '../standby/prerequisites.ts';
import { newVolumes, problemsOf, type Survey, type SurveyedDisk } from '../disks/validate.ts';
import { capacityOf, nextVolumeNumber, volumesOn, wantedDisks } from '../disks/volumes.ts';
import { writeResource } from '../disks/write-resource.ts';

/** For each of two slots: room for KubeVirt's few files, and for the file system's own journal. */
const MIN_STATE_BYTES = 64 * 2 ** 20;

const claimUsers = new WeakMap<VirtualMachine[], Map<string, string[]>>();

/** By claim, a VM's name for each disk on it. Worked out once for each listing. */
function usersIn(vms: VirtualMachine[]): Map<string, string[]> {
  const known = claimUsers.get(vms);
  if (known) return known;
  const users = new Map<string, string[]>();
  for (const vm of vms) {
    for (const { claim } of plainDisksOf(vm)) users.set(claim, [...(users.get(claim) ?? []), vm.metadata.name]);
  }
  claimUsers.set(vms, users);
  return users;
}

async function surveyDisks(
  facts: Facts,
  catalogs: Catalogs,
  vm: VirtualMachine,
  since: number,
): Promise<SurveyedDisk[]> {
  const { request, zone, active, replica } = facts;
  const [here, there] = [catalogs[active.site], catalogs[replica.site]];
  const { namespace, name: vmName } = vm.metadata;
  const translation = translationFrom(active.site, zone.spec.mappings);
  const claimHere = (name: string): Promise<PersistentVolumeClaim | undefined> =>
    here.site.client.get(persistentVolumeClaims, { namespace, name });
  const [state, vms] = await Promise.all([findPlainState(here.site, vm.metadata), here.vmsIn(namespace, since)]);

  const replicated = wantedDisks(facts, vm, state !== undefined);

  async function stateBacking(): Promise<PersistentVolumeClaim> {
    const first = firstDiskOf(active) ?? (replicated[0] && (await claimHere(replicated[0].claim)));
    return stateBackingClaim(facts, vm, 2 * Math.max(MIN_STATE_BYTES, 2 * capacityOf(state)), first);
  }

  async function surveyDisk(disk: ClaimDisk): Promise<SurveyedDisk> {
    const { name, claim } = disk;
    const source = await (name === PERSISTENT_STATE_DISK ? stateBacking() : claimHere(claim));
    const isImported = source?.metadata.ownerReferences?.some(({ kind }) => kind === dataVolumes.kind);
    const dataVolume = isImported ? await here.site.client.get(dataVolumes, { namespace, name: claim }) : undefined;
    const sourceClass = source?.spec?.storageClassName;
    const targetClass = sourceClass ? translation.storageClass(sourceClass) : undefined;
    const isReplicated = !isExcluded(request, name);
    const twin = claimNamed(replica, claim)
      ? undefined
      : await there.site.client.get(persistentVolumeClaims, { namespace, name: claim });
    const users = usersIn(vms).get(claim) ?? [];
    return {
      ...disk,
      isReplicated,
      source,
      importPhase: dataVolume && (dataVolume.status?.phase ?? ''),
      otherUsers: users.toSpliced(users.indexOf(vmName), Number(users.includes(vmName))),
      targetClass: { name: targetClass, exists: await there.hasStorageClass(targetClass) },
      // An excluded disk is never written by us, so a claim that is there already will do.
      takenOnTarget: isReplicated && twin ? (await examineTakenClaim(there.site, twin)).problem : undefined,
    };
  }

  const added = replicated.filter(({ name }) => !volumesOn(active).some(({ disk }) => disk === name));
  const excluded = plainDisksOf(vm).filter(({ name, claim }) => isExcluded(request, name) && !findClaim(active, claim));
  return Promise.all([...added, ...excluded].map(surveyDisk));
}

/** It only reads. `since` is how fresh the search for other users of a disk must be. */
export async function examineVm(
  known: Facts,
  catalogs: Catalogs,
  since: number,
): Promise<{ problems: Problem[]; facts?: Facts; survey?: Survey }> {
  const { request, active, replica } = known;
  const [here, there] = [catalogs[active.site], catalogs[replica.site]];
  const { client } = here.site;
  const name = vmNameOf(request);
  const vm = active.vm ?? (await client.get(virtualMachines, name));
  if (!vm || vm.metadata.deletionTimestamp) {
    const message = `VirtualMachine ${vmKey(name)} does not exist on ${active.name}. Protection goes on once it does.`;
    return { problems: [{ reason: 'VirtualMachineNotFound', message }] };
  }
  const facts = { ...known, ...(await here.pinnedSpecsOf(vm)) };
  const [vmi, disks, twin, dependencies, onTarget, metadataClasses] = await Promise.all([
    client.get(virtualMachineInstances, name),
    surveyDisks(facts, catalogs, vm, since),
    replica.vm ? undefined : there.site.client.get(virtualMachines, name),
    missingDependencies(here, vm),
    missingOnTarget(facts, catalogs, vm),
    missingMetadataClasses(facts, catalogs),
  ]);
  const survey: Survey = {
    request,
    vm,
    vmi,
    disks,
    source: active.name,
    target: replica.name,
    hasVolumes: volumesOn(active).length > 0,
    vmIsTakenOnTarget: twin !== undefined,
    missing: [...dependencies, ...onTarget, ...metadataClasses],
  };
  return { problems: problemsOf(survey), facts, survey };
}

/** Resolves to what stands in the way. */
export async function takeOnDisks(known: Facts, catalogs: Catalogs, since: number): Promise<Problem[]> {
  const { problems, facts, survey } = await examineVm(known, catalogs, since);
  if (problems.length > 0 || !facts || !survey) return problems;

  const { request, active } = facts;
  const { vm, vmi, disks } = survey;
  const [here, name] = [catalogs[active.site], vmNameOf(request)];
  const { client } = here.site;
  const labels = { [LABELS.protected]: vmId(name) };
  if (!active.vm)
    await client.patch(virtualMachines, name, { metadata: { labels: { ...labels, [LABELS.role]: 'active' } } });
  for (const { name: disk, claim, source, isReplicated } of disks) {
    const isBorrowed = !isReplicated && source?.metadata.labels?.[LABELS.protected] !== undefined;
    if (!source || isBorrowed || claimNamed(active, claim)) continue;
    if (disk === PERSISTENT_STATE_DISK) await client.create(persistentVolumeClaims, source);
    else
      await client.patch(persistentVolumeClaims, source.metadata, {
        metadata: { labels: { ...labels, [LABELS.keptReplica]: null } },
      });
  }
  const sources = disks.flatMap(({ source }) => source ?? []);
  const side = { ...active, vmi, claims: [...active.claims, ...sources] };
  const volumes = [...volumesOn(active), ...newVolumes(survey, nextVolumeNumber(facts))];
  await writeResource(here.site, request, specFor({ ...facts, active: side }, side, vm, volumes), active.resource);
  return [];
}
