import type { PersistentVolume } from '@site-recovery/kube';
import type { GuestDisk } from '../../machines/machines.ts';
import { boundVolume } from '../../pods/scheduler.ts';
import { claimBehind, type Vmi } from '../objects.ts';
import type { VirtView } from '../virt-view.ts';

/** KubeVirt's name for the volume with TPM and EFI state. */
export const STATE_DISK = 'persistent-state-for-this-vm';

function asDisk(name: string, volume: PersistentVolume | undefined): GuestDisk[] {
  const { csi, local, volumeMode } = volume?.spec ?? {};
  if (csi) return [{ name, source: { volume: csi.volumeHandle } }];
  return local ? [{ name, source: { path: local.path, isFilesystem: volumeMode === 'Filesystem' } }] : [];
}

/**
 * The disks that a guest writes to, of the claims that its pods have mounted. TPM and EFI state counts only on a
 * device, since the lab cannot copy it there.
 */
export function guestDisks(virt: VirtView, vmi: Vmi, mounted: readonly string[]): GuestDisk[] {
  const { cluster } = virt;
  const { volumes = [], domain } = vmi.spec;
  const behind = (name = ''): PersistentVolume | undefined =>
    mounted.includes(name) ? boundVolume(cluster, cluster.claims.get({ ...vmi.metadata, name })) : undefined;
  const cdroms = (domain.devices.disks ?? []).filter(({ cdrom }) => cdrom).map(({ name }) => name);
  const state = behind(virt.stateClaimOf(vmi));
  return [
    ...volumes
      .filter(({ name, persistentVolumeClaim }) => !cdroms.includes(name) && !persistentVolumeClaim?.readOnly)
      .flatMap((volume) => asDisk(volume.name, behind(claimBehind(volume)))),
    ...(state?.spec?.local ? asDisk(STATE_DISK, state) : []),
  ];
}
