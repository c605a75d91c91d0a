// KubeVirt's addvolume and removevolume. They change the VM's template, which has its own guard, or leave a request in
// the VM's status, or change the running VMI alone.
import { frontendClaimName, type DrbdResource } from '@site-recovery/api';
import { claimOf, volumesOf, type VirtualMachine, type VirtualMachineInstance } from '@site-recovery/kubevirt';
import { forbidden, type FieldError } from '@site-recovery/rules';
import { newUses, type Use } from './claim-users.ts';
import { policyOf, requestOf, unlistedDisk } from './decisions.ts';
import { isNewRequest, requestedVolume, requestsOf, type VolumeRequest } from './volume-requests.ts';

function newRequests(incoming: VirtualMachine, stored: VirtualMachine): (VolumeRequest & { field: string })[] {
  return requestsOf(incoming).flatMap((request, index) =>
    isNewRequest(request, stored) ? [{ ...request, field: `status.volumeRequests[${index}]` }] : [],
  );
}

const requestedUses = (incoming: VirtualMachine, stored: VirtualMachine): Use[] =>
  newRequests(incoming, stored).flatMap(({ field, addVolumeOptions: added }) =>
    added ? [{ field, volume: requestedVolume(added, incoming) }] : [],
  );

export const usesNewToVm = (incoming: VirtualMachine, stored: VirtualMachine): Use[] => [
  ...newUses('spec.template.spec.volumes', volumesOf(incoming), volumesOf(stored)),
  ...requestedUses(incoming, stored),
];

export const usesNewToInstance = (incoming: VirtualMachineInstance, stored?: VirtualMachineInstance): Use[] =>
  newUses('spec.volumes', incoming.spec.volumes, stored?.spec.volumes);

/** A request that was let in would be retried for ever, and would hold up every later one. */
export function volumeRequestErrors(
  incoming: VirtualMachine,
  stored: VirtualMachine,
  resource: DrbdResource,
): FieldError[] {
  const { record, site, volumes } = resource.spec;
  return newRequests(incoming, stored).flatMap(({ field, addVolumeOptions: added }) => {
    if (record && record.active !== site) {
      const detail = `this is the standby of VM "${stored.metadata.name}", and follows it; change the disks where it is active (see ${requestOf(resource)})`;
      return [forbidden(field, detail)];
    }
    if (!added) return [];
    if (volumes.some(({ disk }) => disk === added.name)) {
      const detail = `a disk named "${added.name}" is still replicated; wait until its removal has ended, or use a new name`;
      return [forbidden(field, detail)];
    }
    return policyOf(resource, added.name) ? [] : [unlistedDisk(field, added.name, resource)];
  });
}

/** Whether a disk that is plugged in can go onto DRBD before the guest has opened it. */
export const mayPlug = (resource: DrbdResource, name: string): boolean =>
  policyOf(resource, name) === 'Replicate' &&
  resource.spec.volumes.some(({ attach }) => attach) &&
  !resource.spec.volumes.some(({ disk }) => disk === name);

/** `uses` are new to the running VMI. KubeVirt plugs a requested disk in before it adds it to the VM. */
export function hotPlugErrors(uses: Use[], vm: VirtualMachine | undefined, resource: DrbdResource): FieldError[] {
  const inVm = new Set([
    ...(vm ? volumesOf(vm) : []).map(({ name }) => name),
    ...requestsOf(vm).map(({ addVolumeOptions }) => addVolumeOptions?.name),
  ]);
  return uses.flatMap(({ field, volume }) => {
    const { name } = volume;
    const [claim, policy] = [claimOf(volume), policyOf(resource, name)];
    if (claim === undefined || claim === frontendClaimName(resource.metadata.name, name)) return [];
    if (policy === 'Exclude') return [];
    if (resource.spec.volumes.some(({ disk, backingClaim }) => disk === name && backingClaim !== claim)) {
      return [forbidden(field, `disk "${name}" is replicated from another claim; add "${claim}" under a new name`)];
    }
    if (!policy) return [unlistedDisk(field, name, resource)];
    const detail = `disk "${name}" would not be replicated, since only the running VMI would have it; add it to the VM, as "virtctl addvolume --persist" does`;
    return inVm.has(name) ? [] : [forbidden(field, detail)];
  });
}
