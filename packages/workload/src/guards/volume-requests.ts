// KubeVirt refuses a VM or VMI whose volume differs from the request for it, so the request itself goes onto the frontend.
// Only status can change then. KubeVirt ignores a `dataVolume` beside a claim, so that holds the user's own claim meanwhile.
import { isDeepStrictEqual } from 'node:util';
import { frontendClaimName } from '@site-recovery/api';
import { claimOf, goesStraightToFrontend, volumesOf, type VirtualMachine, type Volume } from '@site-recovery/kubevirt';

interface Addition {
  name: string;
  volumeSource?: Omit<Volume, 'name'>;
}

export interface VolumeRequest {
  addVolumeOptions?: Addition;
  removeVolumeOptions?: { name: string };
}

export const requestsOf = (vm: VirtualMachine | undefined): VolumeRequest[] =>
  (vm?.status as { volumeRequests?: VolumeRequest[] } | undefined)?.volumeRequests ?? [];

export const isNewRequest = (request: VolumeRequest, stored: VirtualMachine): boolean =>
  !requestsOf(stored).some((known) => isDeepStrictEqual(known, request));

/** What the user asked for. A DataVolume that was asked for is always hotpluggable, which tells it from a claim. */
export function requestedVolume({ name, volumeSource }: Addition, vm: VirtualMachine): Volume {
  const { persistentVolumeClaim, dataVolume } = volumeSource ?? {};
  if (!dataVolume || persistentVolumeClaim?.claimName !== frontendClaimName(vm.metadata.name, name))
    return { ...volumeSource, name };
  return dataVolume.hotpluggable
    ? { name, dataVolume }
    : { name, persistentVolumeClaim: { ...persistentVolumeClaim, claimName: dataVolume.name } };
}

export function requestsOnFrontends(
  incoming: VirtualMachine,
  stored: VirtualMachine,
  mayPlug: (disk: string) => boolean,
): VirtualMachine {
  const result = structuredClone(incoming);
  for (const { addVolumeOptions: added } of requestsOf(result).filter((request) => isNewRequest(request, stored))) {
    const volume = added && requestedVolume(added, stored);
    if (!volume || !mayPlug(volume.name) || !goesStraightToFrontend(volume, stored)) continue;
    const claimName = frontendClaimName(stored.metadata.name, volume.name);
    added.volumeSource = {
      persistentVolumeClaim: { ...volume.persistentVolumeClaim, claimName, hotpluggable: true },
      dataVolume: volume.dataVolume ?? { name: claimOf(volume) ?? '' },
    };
  }
  return result;
}

/** The VM as KubeVirt would have written it for the requests that the user made. */
export function asRequested(incoming: VirtualMachine, stored: VirtualMachine): VirtualMachine {
  const result = structuredClone(incoming);
  const volumes = volumesOf(result);
  for (const { addVolumeOptions: added } of requestsOf(stored)) {
    if (!added?.volumeSource?.dataVolume || volumesOf(stored).some(({ name }) => name === added.name)) continue;
    const claim = added.volumeSource.persistentVolumeClaim?.claimName;
    const index = volumes.findIndex((volume) => volume.name === added.name && claimOf(volume) === claim);
    if (index >= 0) volumes[index] = requestedVolume(added, stored);
  }
  return result;
}
