import { LABELS } from '@site-recovery/api';
import { isDeepStrictEqual } from 'node:util';
import { networkReference } from './dependencies.ts';
import { held } from './hold.ts';
import { claimTemplateOf, type Translation } from './mappings.ts';
import { originalOf, saveOriginal, type Original } from './original.ts';
import { portableMetadata, portabilityOf } from './portable-metadata.ts';
import { matchRevisions, notedRevisions } from './revisions.ts';
import type { DataVolumeTemplate, VirtualMachine } from './types.ts';

function translateTemplates(templates: DataVolumeTemplate[], translation: Translation): Original['renamedClasses'] {
  let renamed: Original['renamedClasses'];
  for (const template of templates) {
    const claim = claimTemplateOf(template);
    const there = claim?.storageClassName;
    if (!there) continue;
    const here = (claim.storageClassName = translation.storageClass(there));
    if (here !== there) renamed = { ...renamed, [template.metadata.name]: { there, here } };
  }
  return renamed;
}

function translateNetworks(vm: VirtualMachine, translation: Translation): Original['renamedNetworks'] {
  const { namespace } = vm.metadata;
  const earlier = originalOf(vm)?.renamedNetworks;
  let renamed: Original['renamedNetworks'];
  for (const { name, multus } of vm.spec.template.spec.networks ?? []) {
    if (!multus) continue;
    const there = multus.networkName;
    const mapped = translation.network(there, namespace);
    // On its way back, a network gets the user's spelling again, and not the zone's.
    const spelled = earlier?.[name]?.there ?? mapped;
    const isSame = isDeepStrictEqual(networkReference(spelled, namespace), networkReference(mapped, namespace));
    multus.networkName = isSame ? spelled : mapped;
    if (multus.networkName !== there) renamed = { ...renamed, [name]: { there, here: multus.networkName } };
  }
  return renamed;
}

/** The halted twin that the other site keeps of an active VM. */
export function standbyOf(active: VirtualMachine, translation: Translation, existing?: VirtualMachine): VirtualMachine {
  const { name, namespace } = active.metadata;
  const standby = held(active, 'Standby');
  delete standby.status;
  // A dump's claim stays behind, and only the status says that the VM starts without it.
  standby.spec.template.spec.volumes &&= standby.spec.template.spec.volumes.filter(({ memoryDump }) => !memoryDump);

  const original = originalOf(standby);
  const templates = [...(original?.dataVolumeTemplates ?? []), ...(standby.spec.dataVolumeTemplates ?? [])];
  const notes = {
    renamedNetworks: translateNetworks(standby, translation),
    renamedClasses: translateTemplates(templates, translation),
    addedRevisions: notedRevisions(standby, matchRevisions(standby, active, existing)),
  };
  if (original) saveOriginal(standby, { ...original, ...notes });

  const own = existing?.metadata ?? { labels: { [LABELS.copy]: 'true' } };
  const marks = portableMetadata(standby.metadata, own, portabilityOf(active, existing));
  standby.metadata = { ...existing?.metadata, name, namespace, ...marks };
  return standby;
}
