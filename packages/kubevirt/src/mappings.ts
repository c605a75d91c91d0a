import { peerOf, type ClusterId, type ProtectionZone } from '@site-recovery/api';
import { networkReference } from './dependencies.ts';
import type { Original } from './original.ts';
import type { ClaimTemplate, DataVolumeTemplate, VirtualMachine } from './types.ts';

type Mappings = ProtectionZone['spec']['mappings'];
type NetworkMapping = NonNullable<NonNullable<Mappings>['networks']>[number];

/** Turns one site's names into the other's. */
export interface Translation {
  storageClass(name: string): string;
  network(name: string, vmNamespace: string): string;
}

export function findNetworkMapping(
  mappings: Mappings,
  site: ClusterId,
  networkName: string,
  vmNamespace: string,
): NetworkMapping | undefined {
  const wanted = networkReference(networkName, vmNamespace);
  return mappings?.networks?.find((mapping) => {
    const { namespace, name } = networkReference(mapping[site], vmNamespace);
    return namespace === wanted.namespace && name === wanted.name;
  });
}

export const translationFrom = (site: ClusterId, mappings: Mappings): Translation => ({
  storageClass: (name) => mappings?.storageClasses?.find((mapping) => mapping[site] === name)?.[peerOf(site)] ?? name,
  network: (name, vmNamespace) => findNetworkMapping(mappings, site, name, vmNamespace)?.[peerOf(site)] ?? name,
});

export const claimTemplateOf = ({ spec }: DataVolumeTemplate): ClaimTemplate | undefined => spec?.storage ?? spec?.pvc;

/** Gives this site's names to whatever has the other site's, as a manifest does that serves both. */
export function applyRenamings({ spec }: VirtualMachine, original: Original): void {
  for (const { name, multus } of spec.template.spec.networks ?? []) {
    const renamed = original.renamedNetworks?.[name];
    if (multus && renamed && multus.networkName === renamed.there) multus.networkName = renamed.here;
  }
  for (const template of [...original.dataVolumeTemplates, ...(spec.dataVolumeTemplates ?? [])]) {
    const [claim, renamed] = [claimTemplateOf(template), original.renamedClasses?.[template.metadata.name]];
    if (claim && renamed && claim.storageClassName === renamed.there) claim.storageClassName = renamed.here;
  }
}
