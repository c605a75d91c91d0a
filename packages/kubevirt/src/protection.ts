// Moving a VM onto its frontend claims, and back.
import { ANNOTATIONS, frontendClaimName, type Mobility } from '@site-recovery/api';
import { besideHolders, requireNeighbour, untieFromHolders } from './affinity.ts';
import { claimDisksOf, claimOf, isHotpluggable, volumesOf, type ClaimDisk } from './disks.ts';
import { evictionSettingsOf, restoreEviction, restrictEviction } from './eviction.ts';
import { pinIdentity, unpinIdentity, type Identity } from './identity.ts';
import { applyRenamings } from './mappings.ts';
import { originalOf, saveOriginal, type Original } from './original.ts';
import { addedRevisionsOf, dropAddedRevisions, notedRevisions } from './revisions.ts';
import type { DataVolumeTemplate, VirtualMachine, Volume } from './types.ts';

export const isOnFrontend = (vm: VirtualMachine, volume: Volume): boolean =>
  claimOf(volume) === frontendClaimName(vm.metadata.name, volume.name);

export const frontendDisksOf = (vm: VirtualMachine): string[] =>
  volumesOf(vm)
    .filter((volume) => isOnFrontend(vm, volume))
    .map(({ name }) => name);

function plainVolumesOf(vm: VirtualMachine): Volume[] {
  const saved = originalOf(vm)?.volumes ?? [];
  return volumesOf(vm).map((volume) =>
    isOnFrontend(vm, volume) ? (saved.find(({ name }) => name === volume.name) ?? volume) : volume,
  );
}

/** Each disk with the claim that the user gave it, whether or not it is on its frontend now. */
export const plainDisksOf = (vm: VirtualMachine): ClaimDisk[] =>
  claimDisksOf({ ...vm.spec.template.spec, volumes: plainVolumesOf(vm) });

function setTemplates(vm: VirtualMachine, templates: DataVolumeTemplate[]): void {
  if (templates.length > 0) vm.spec.dataVolumeTemplates = templates;
  else delete vm.spec.dataVolumeTemplates;
}

function frontendOf(vm: VirtualMachine, plain: Volume, mayHotplug: boolean): Volume {
  const { hotpluggable: _hotpluggable, ...options } = plain.persistentVolumeClaim ?? {};
  const claimName = frontendClaimName(vm.metadata.name, plain.name);
  const hotpluggable = mayHotplug && isHotpluggable(plain);
  return { name: plain.name, persistentVolumeClaim: { ...options, ...(hotpluggable && { hotpluggable }), claimName } };
}

function swapVolumes(vm: VirtualMachine, saved: Volume[]): void {
  const plainOf = (volume: Volume): Volume | undefined =>
    saved.find(
      (plain) => plain.name === volume.name && (claimOf(plain) === claimOf(volume) || isOnFrontend(vm, volume)),
    );
  const replicated = volumesOf(vm).flatMap((volume) => plainOf(volume) ?? []);
  // Only a claim in the launcher pod brings the VM to its copy's node, and a hot-plugged one is not in that pod.
  const fixed = replicated.every(isHotpluggable) ? replicated[0] : undefined;
  vm.spec.template.spec.volumes &&= volumesOf(vm).map((volume) => {
    const plain = plainOf(volume);
    return plain ? frontendOf(vm, plain, plain !== fixed) : volume;
  });
}

/** Changes the VM in place, whether its disks are on their plain claims or on their frontends. */
export function applyProtection(vm: VirtualMachine, original: Original): void {
  swapVolumes(vm, original.volumes);
  // KubeVirt refuses a template that no volume uses.
  const replaced = new Set(original.volumes.map(claimOf));
  setTemplates(vm, vm.spec.dataVolumeTemplates?.filter(({ metadata }) => !replaced.has(metadata.name)) ?? []);
  if (original.mobility !== 'Migratable') restrictEviction(vm.spec.template);
  untieFromHolders(vm.spec.template.spec);
  if (original.mobility) requireNeighbour(vm.spec.template.spec, besideHolders(vm.metadata));
  pinIdentity(vm.spec.template.spec, original.pinned);
  applyRenamings(vm, original);
  saveOriginal(vm, original);
}

function allTemplatesOf(
  vm: VirtualMachine,
  { dataVolumeTemplates, templateOrder = [] }: Original,
): DataVolumeTemplate[] {
  const used = new Set(volumesOf(vm).map(({ dataVolume }) => dataVolume?.name));
  const all = [
    ...dataVolumeTemplates.filter(({ metadata }) => used.has(metadata.name)),
    ...(vm.spec.dataVolumeTemplates ?? []),
  ];
  const order = [...templateOrder, ...all.map(({ metadata }) => metadata.name)];
  return all.sort((a, b) => order.indexOf(a.metadata.name) - order.indexOf(b.metadata.name));
}

/** Undoes `onFrontends`, and keeps the edits that were made since. */
export function onPlainDisks(vm: VirtualMachine): VirtualMachine {
  const result = structuredClone(vm);
  const original = originalOf(vm);
  if (!original) return result;
  const { template } = result.spec;
  template.spec.volumes &&= structuredClone(plainVolumesOf(vm));
  setTemplates(result, allTemplatesOf(result, original));
  if (original.mobility !== 'Migratable') restoreEviction(template, original);
  untieFromHolders(template.spec);
  unpinIdentity(template.spec, original.pinned);
  dropAddedRevisions(result);
  delete result.metadata.annotations?.[ANNOTATIONS.original];
  return result;
}

/** What to keep of a VM's templates while these volumes are on their frontends. */
export function templatesToSave(
  templates: DataVolumeTemplate[],
  volumes: Volume[],
): Pick<Original, 'dataVolumeTemplates' | 'templateOrder'> {
  const claims = new Set(volumes.map(claimOf));
  const saved = templates.filter(({ metadata }) => claims.has(metadata.name));
  const isMixed = saved.length > 0 && saved.length < templates.length;
  return {
    dataVolumeTemplates: saved,
    templateOrder: isMixed ? templates.map(({ metadata }) => metadata.name) : undefined,
  };
}

/** Puts exactly these disks on their frontend claims, and pins this identity besides what is pinned already. */
export function onFrontends(
  vm: VirtualMachine,
  disks: readonly string[],
  identity: Identity = {},
  mobility?: Mobility,
): VirtualMachine {
  const before = originalOf(vm);
  const result = onPlainDisks(vm);
  if (before) result.metadata.annotations = { ...vm.metadata.annotations };
  const volumes = volumesOf(result).filter(({ name }) => disks.includes(name));
  applyProtection(result, {
    ...before,
    mobility: mobility ?? before?.mobility,
    volumes,
    ...templatesToSave(result.spec.dataVolumeTemplates ?? [], volumes),
    ...evictionSettingsOf(result.spec.template),
    pinned: { ...before?.pinned, ...identity, macs: { ...before?.pinned.macs, ...identity.macs } },
    addedRevisions: notedRevisions(
      vm,
      addedRevisionsOf(vm).filter((field) => result.spec[field]?.revisionName),
    ),
  });
  return result;
}
