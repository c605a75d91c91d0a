import { mergePatchBetween } from '@site-recovery/kube';
import { held, letGo, virtualMachines, type Hold, type VirtualMachine } from '@site-recovery/kubevirt';
import type { Site } from './site.ts';
import { disownSpec } from './vm-ownership.ts';

async function patchVm(site: Site, vm: VirtualMachine, wanted: VirtualMachine): Promise<VirtualMachine> {
  const editable = ({ metadata: { labels, annotations }, spec }: VirtualMachine): object => ({
    metadata: { labels, annotations },
    spec,
  });
  const changes = mergePatchBetween(editable(vm), editable(wanted));
  if (!changes) return vm;
  const metadata = { ...(changes.metadata as object), resourceVersion: vm.metadata.resourceVersion };
  return site.client.patch(virtualMachines, vm.metadata, { ...changes, metadata });
}

/** Writes the difference, if there is one. It conflicts if the VM has changed since it was read. */
export async function updateVm(site: Site, vm: VirtualMachine, wanted: VirtualMachine): Promise<VirtualMachine> {
  const written = await patchVm(site, vm, wanted);
  await disownSpec(site.client, written);
  return written;
}

/** Halts a VM and keeps it so. The VM is down once its VMI is gone. */
export const holdVm = (site: Site, vm: VirtualMachine, purpose: Hold['purpose']): Promise<VirtualMachine> =>
  updateVm(site, vm, held(vm, purpose));

/** The user's own run policy conflicts with no manifest of theirs, which saves a failover one write for each VM. */
export const liftHold = (site: Site, vm: VirtualMachine): Promise<VirtualMachine> => patchVm(site, vm, letGo(vm));

/** What `virtctl start` does to a VM whose strategy is Manual. */
export async function requestStart(site: Site, vm: VirtualMachine): Promise<void> {
  const status = { stateChangeRequests: [{ action: 'Start' }] };
  await site.client.patch(virtualMachines, vm.metadata, { status }, { subresource: 'status' });
}
