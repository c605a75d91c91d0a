import { vmKey, type DrbdVolume, type VmReference } from '@site-recovery/api';
import type { VirtualMachine } from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';

/** The disks of a VM's copy on a site that hold replicated data. */
export const replicatedVolumes = (site: Site, vm: VmReference): DrbdVolume[] =>
  site.resources.get(vmKey(vm))?.spec.volumes.filter(({ attach }) => attach) ?? [];

export function standbyOn(site: Site, vm: VmReference): VirtualMachine {
  const standby = site.vms.get(vmKey(vm));
  if (!standby) throw new Error(`${site.name} has no standby of ${vmKey(vm)}`);
  return standby;
}
