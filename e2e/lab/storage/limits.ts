import type { PersistentVolumeClaim, StorageClass } from '@site-recovery/kube';
import type { Manifest } from '../manifest.ts';
import { STORAGE_DRIVER } from '../options.ts';

/** What a class's driver can make. Whatever is left out is not limited. */
export interface Offer {
  /** NFS and CephFS offer only Filesystem. */
  volumeModes?: ('Block' | 'Filesystem')[];
  /** LVMS offers no ReadWriteMany. */
  accessModes?: ('ReadWriteOnce' | 'ReadWriteOncePod' | 'ReadWriteMany' | 'ReadOnlyMany')[];
}

/** A class of the lab's driver. Its limits are parameters, each a list with commas. */
export const storageClassOffering = (name: string, offer: Offer, volumeBindingMode = 'Immediate'): Manifest => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name },
  provisioner: STORAGE_DRIVER,
  allowVolumeExpansion: true,
  volumeBindingMode,
  parameters: { volumeModes: offer.volumeModes?.join(), accessModes: offer.accessModes?.join() },
});

const isOutside = (list: string | undefined, value: string): boolean =>
  list !== undefined && !list.split(',').includes(value);

/** Why the driver makes no volume for the claim, if it makes none. */
export function refusalOf({ spec = {} }: PersistentVolumeClaim, { parameters = {} }: StorageClass): string | undefined {
  const { volumeMode = 'Filesystem', accessModes = [] } = spec;
  if (isOutside(parameters.volumeModes, volumeMode)) return `volume mode ${volumeMode} is not supported`;
  const accessMode = accessModes.find((mode) => isOutside(parameters.accessModes, mode));
  return accessMode && `access mode ${accessMode} is not supported`;
}
