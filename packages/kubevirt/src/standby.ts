import { LABELS } from '@site-recovery/api';
import { MATCHER_FIELDS, resolvedMatcher } from './dependencies.ts';
import { held } from './hold.ts';
import type { Translation } from './mappings.ts';
import { portableMetadata } from './portable-metadata.ts';
import { originalOf, saveOriginal, type Original } from './protection.ts';
import type { DataVolumeTemplate, VirtualMachine } from './types.ts';

function translateTemplates(templates: DataVolumeTemplate[] | undefined, translation: Translation): void {
  for (const { spec } of templates ?? []) {
    const claim = spec.storage ?? spec.pvc;
    if (claim?.storageClassName) claim.storageClassName = translation.storageClass(claim.storageClassName);
  }
}

function translateNetworks({ metadata, spec }: VirtualMachine, translation: Translation): Original['renamedNetworks'] {
  let renamed: Original['renamedNetworks'];
  for (const { name, multus } of spec.template.spec.networks ?? []) {
    if (!multus) continue;
    const there = multus.networkName;
    multus.networkName = translation.network(there, metadata.namespace);
    if (multus.networkName !== there) renamed = { ...renamed, [name]: { there, here: multus.networkName } };
  }
  return renamed;
}

/** The halted twin that the other site keeps of an active VM. */
export function standbyOf(active: VirtualMachine, translation: Translation, existing?: VirtualMachine): VirtualMachine {
  const { name, namespace } = active.metadata;
  const standby = held(active, 'Standby');
  delete standby.status;

  const renamedNetworks = translateNetworks(standby, translation);
  translateTemplates(standby.spec.dataVolumeTemplates, translation);
  const original = originalOf(standby);
  if (original) {
    translateTemplates(original.dataVolumeTemplates, translation);
    saveOriginal(standby, { ...original, renamedNetworks });
  }
  for (const field of MATCHER_FIELDS) {
    const wanted = resolvedMatcher(active, field);
    if (!wanted) continue;
    // A VM that is at this revision already keeps the spelling of its own manifest.
    const isPinned = existing && wanted.revisionName === resolvedMatcher(existing, field)?.revisionName;
    standby.spec[field] = isPinned && wanted.revisionName ? existing.spec[field] : wanted;
  }

  const marks = portableMetadata(standby.metadata, existing?.metadata ?? { labels: { [LABELS.copy]: 'true' } });
  standby.metadata = { ...existing?.metadata, name, namespace, ...marks };
  return standby;
}
