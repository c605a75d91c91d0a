import type { InstanceSpec, PreferenceSpec, VirtualMachine, Volume } from './types.ts';

/** KubeVirt finds the claim that holds a VM's TPM and EFI state by this label, whose value is the VM's name. */
export const PERSISTENT_STATE_LABEL = 'persistent-state-for';

/** That claim is not among the VM's volumes. Where a disk's name is needed, it goes by KubeVirt's own name for it. */
export const PERSISTENT_STATE_DISK = 'persistent-state-for-this-vm';

/** Tells CDI that a claim already holds a DataVolume's data, so that it imports nothing over it. */
export const POPULATED_FOR_ANNOTATION = 'cdi.kubevirt.io/storage.populatedFor';

export interface ClaimDisk {
  name: string;
  claim: string;
}

export const volumesOf = (vm: VirtualMachine): Volume[] => vm.spec.template.spec.volumes ?? [];

/** A DataVolume's claim has the DataVolume's name. */
export const claimOf = (volume: Volume): string | undefined =>
  volume.persistentVolumeClaim?.claimName ?? volume.dataVolume?.name;

export const isHotpluggable = ({ persistentVolumeClaim, dataVolume }: Volume): boolean =>
  (persistentVolumeClaim ?? dataVolume)?.hotpluggable === true;

/** The volumes whose data lives in a claim, and so can be replicated. */
export const claimDisksOf = (spec: InstanceSpec): ClaimDisk[] =>
  (spec.volumes ?? []).flatMap((volume) => {
    const claim = claimOf(volume);
    return claim === undefined ? [] : [{ name: volume.name, claim }];
  });

/** A preference fills in only the devices that the VM leaves open. */
export function declaresPersistentState({ domain }: InstanceSpec, preference?: PreferenceSpec): boolean {
  const tpm = domain.devices.tpm ?? preference?.devices?.preferredTPM;
  const { efi, bios } = domain.firmware?.bootloader ?? {};
  const firmware = efi ?? (bios ? undefined : preference?.firmware?.preferredEfi);
  return (tpm?.persistent === true && tpm.enabled !== false) || firmware?.persistent === true;
}
