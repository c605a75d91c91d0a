// Moving a VM onto its frontend claims, keeping it there, and moving it back.
import { ANNOTATIONS, API_GROUP, frontendClaimName, LABELS, type ObjectMeta } from '@site-recovery/api';
import { claimDisksOf, claimOf, volumesOf, type ClaimDisk } from './disks.ts';
import { holdOf, saveHold, setRunPolicy } from './hold.ts';
import { pinIdentity, unpinIdentity, type Identity } from './identity.ts';
import type { DataVolumeTemplate, VirtualMachine, Volume } from './types.ts';

/** What protection replaced in a VM, and what it added. It is kept on the VM, so that it changes with it. */
export interface Original {
  volumes: Volume[];
  dataVolumeTemplates: DataVolumeTemplate[];
  evictionStrategy?: string;
  pinned: Identity;
  /** The networks that have another name on this site, by the VM's own name for each. */
  renamedNetworks?: Record<string, { there: string; here: string }>;
}

export function originalOf(vm: VirtualMachine): Original | undefined {
  const saved = vm.metadata.annotations?.[ANNOTATIONS.original];
  return saved === undefined ? undefined : (JSON.parse(saved) as Original);
}

export function saveOriginal(vm: VirtualMachine, original: Original): void {
  vm.metadata.annotations = { ...vm.metadata.annotations, [ANNOTATIONS.original]: JSON.stringify(original) };
}

const isOnFrontend = (vm: VirtualMachine, volume: Volume): boolean =>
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

function applyProtection(vm: VirtualMachine, original: Original): void {
  const { spec } = vm.spec.template;
  const claims = new Map(original.volumes.map((volume) => [volume.name, claimOf(volume)]));
  spec.volumes &&= spec.volumes.map((volume) => {
    if (!claims.has(volume.name) || claims.get(volume.name) !== claimOf(volume)) return volume;
    const { claimName, ...options } = volume.persistentVolumeClaim ?? {};
    const hotpluggable = volume.dataVolume?.hotpluggable;
    const frontend = { claimName: frontendClaimName(vm.metadata.name, volume.name) };
    return {
      name: volume.name,
      persistentVolumeClaim: { ...options, ...(hotpluggable && { hotpluggable }), ...frontend },
    };
  });
  // KubeVirt refuses a template that no volume uses.
  const replaced = new Set(claims.values());
  setTemplates(vm, vm.spec.dataVolumeTemplates?.filter(({ metadata }) => !replaced.has(metadata.name)) ?? []);
  // A frontend cannot migrate, and LiveMigrate would then refuse every eviction.
  spec.evictionStrategy = 'None';
  pinIdentity(spec, original.pinned);
  for (const { name, multus } of spec.networks ?? []) {
    const renamed = original.renamedNetworks?.[name];
    if (multus && renamed && multus.networkName === renamed.there) multus.networkName = renamed.here;
  }
  saveOriginal(vm, original);
}

/** Undoes `onFrontends`, and keeps the edits that were made since. */
export function onPlainDisks(vm: VirtualMachine): VirtualMachine {
  const result = structuredClone(vm);
  const original = originalOf(vm);
  if (!original) return result;
  const { spec } = result.spec.template;
  spec.volumes &&= structuredClone(plainVolumesOf(vm));
  const used = new Set(spec.volumes?.map((volume) => volume.dataVolume?.name));
  const templates = original.dataVolumeTemplates.filter(({ metadata }) => used.has(metadata.name));
  setTemplates(result, [...templates, ...(result.spec.dataVolumeTemplates ?? [])]);
  if (original.evictionStrategy === undefined) delete spec.evictionStrategy;
  else spec.evictionStrategy = original.evictionStrategy;
  unpinIdentity(spec, original.pinned);
  delete result.metadata.annotations?.[ANNOTATIONS.original];
  return result;
}

/** Puts exactly these disks on their frontend claims, and pins this identity besides what is pinned already. */
export function onFrontends(vm: VirtualMachine, disks: readonly string[], identity: Identity = {}): VirtualMachine {
  const result = onPlainDisks(vm);
  const { pinned: before, renamedNetworks } = originalOf(vm) ?? {};
  const volumes = volumesOf(result).filter(({ name }) => disks.includes(name));
  const claims = new Set(volumes.map(claimOf));
  applyProtection(result, {
    volumes,
    dataVolumeTemplates: result.spec.dataVolumeTemplates?.filter(({ metadata }) => claims.has(metadata.name)) ?? [],
    evictionStrategy: result.spec.template.spec.evictionStrategy,
    pinned: { ...before, ...identity, macs: { ...before?.macs, ...identity.macs } },
    renamedNetworks,
  });
  return result;
}

type Marked = Pick<ObjectMeta, 'labels' | 'annotations'>;

const OWN_KEYS: Record<keyof Marked, string[]> = {
  labels: Object.values(LABELS).filter((key) => key.startsWith(API_GROUP)),
  annotations: Object.values(ANNOTATIONS),
};

/** Makes our own labels and annotations on one object the same as on another. */
function copyMarks(from: Marked | undefined, to: Marked): void {
  for (const field of ['labels', 'annotations'] as const) {
    const isOwn = ([key]: [string, string]): boolean => OWN_KEYS[field].includes(key);
    const entries = [
      ...Object.entries(to[field] ?? {}).filter((entry) => !isOwn(entry)),
      ...Object.entries(from?.[field] ?? {}).filter(isOwn),
    ];
    if (entries.length > 0) to[field] = Object.fromEntries(entries);
    else delete to[field];
  }
}

function copyAllMarks(from: VirtualMachine | undefined, to: VirtualMachine): void {
  copyMarks(from?.metadata, to.metadata);
  const template = to.spec.template.metadata ?? {};
  copyMarks(from?.spec.template.metadata, template);
  if (Object.keys(template).length > 0) to.spec.template.metadata = template;
  else if (from?.spec.template.metadata === undefined) delete to.spec.template.metadata;
}

export function withoutMarks(vm: VirtualMachine): VirtualMachine {
  const result = structuredClone(vm);
  copyAllMarks(undefined, result);
  return result;
}

/** What a user's write to a protected VM becomes, so that applying the original manifest again changes nothing. */
export function keepProtected(incoming: VirtualMachine, stored: VirtualMachine): VirtualMachine {
  const result = structuredClone(incoming);
  copyAllMarks(stored, result);
  const original = originalOf(stored);
  if (original) applyProtection(result, original);
  const hold = holdOf(stored);
  if (!hold) return result;
  const { runStrategy, running } = incoming.spec;
  const isNewPolicy = runStrategy !== stored.spec.runStrategy || running !== stored.spec.running;
  // A start that comes while the disks are being changed takes effect as soon as they have been.
  if (hold.purpose === 'Restart' && isNewPolicy) saveHold(result, { ...hold, runStrategy, running });
  setRunPolicy(result.spec, stored.spec);
  return result;
}
