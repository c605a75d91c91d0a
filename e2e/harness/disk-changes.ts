// A user's changes to the disks of a protected VM that runs on cluster1.
import { drbdResources, protectionRequests } from '@site-recovery/api';
import { keyOf } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import { claimManifest, type VmName } from '../lab/sample-vm.ts';
import { requestOf } from './requests.ts';
import type { RunningLab } from './running-lab.ts';

const DISKS = '/spec/template/spec/domain/devices/disks';
const VOLUMES = '/spec/template/spec/volumes';

/** Makes a claim, lists it in the request, and gives it to the VM. */
export async function addDisk(lab: RunningLab, vm: VmName, name: string): Promise<void> {
  await lab.cluster1.createAll(claimManifest({ ...vm, name }));
  await lab.manager.patch(protectionRequests, requestOf(vm), { spec: { disks: [{ name }] } });
  await lab.cluster1.until(drbdResources, vm, ({ spec }) => spec.disks);
  await lab.cluster1.jsonPatch(virtualMachines, vm, [
    { op: 'add', path: `${DISKS}/-`, value: { name, disk: { bus: 'virtio' } } },
    { op: 'add', path: `${VOLUMES}/-`, value: { name, persistentVolumeClaim: { claimName: name } } },
  ]);
}

/** Takes a disk from the VM's manifest. The present run keeps it. */
export async function takeDiskOut(lab: RunningLab, vm: VmName, index: number): Promise<void> {
  await lab.untilWriting(vm, 'cluster1');
  await lab.cluster1.jsonPatch(virtualMachines, vm, [
    { op: 'remove', path: `${DISKS}/${index}` },
    { op: 'remove', path: `${VOLUMES}/${index}` },
  ]);
}

/** Takes a disk from the VM, and ends the run that still has it. */
export async function removeDisk(lab: RunningLab, vm: VmName, index: number): Promise<void> {
  await takeDiskOut(lab, vm, index);
  await lab.crashVm('cluster1', keyOf(vm));
}
