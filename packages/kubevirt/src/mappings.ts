import { peerOf, type ClusterId, type ProtectionZone } from '@site-recovery/api';
import { networkReference } from './dependencies.ts';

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
