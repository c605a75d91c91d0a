import { drbdResources, type DrbdResource } from '@site-recovery/api';
import type { Stored } from '@site-recovery/kube';
import { MIGRATIONS, VMIS, type MigrationManifest } from '../lab/kubevirt/objects.ts';
import { MIGRATE_ANNOTATION } from '../lab/options.ts';
import type { VmName } from '../lab/sample-vm.ts';
import type { Cluster } from './cluster.ts';

export function startMigration(site: Cluster, { namespace, name }: VmName): Promise<Stored<MigrationManifest>> {
  return site.create(MIGRATIONS, { metadata: { namespace, generateName: `${name}-` }, spec: { vmiName: name } });
}

/** Keeps the VM's migrations Running, with its disks open on both nodes, or lets them go on. */
export async function holdMigration(site: Cluster, vm: VmName, isHeld = true): Promise<void> {
  await site.patch(VMIS, vm, { metadata: { annotations: { [MIGRATE_ANNOTATION]: isHeld ? 'never' : null } } });
}

export const nodeOfGuest = async (site: Cluster, vm: VmName): Promise<string> =>
  (await site.get(VMIS, vm))?.status?.nodeName ?? '';

/** Resolves to the node that the guest has moved to. */
export async function migrate(site: Cluster, vm: VmName): Promise<string> {
  // A request can be Protected before its VM has started again.
  await site.untilPhase(VMIS, vm, 'Running');
  await site.untilPhase(MIGRATIONS, (await startMigration(site, vm)).metadata, 'Succeeded');
  return nodeOfGuest(site, vm);
}

/** Waits until the copy is on the node, in sync, and the VM's devices lead straight to it. */
export const untilCopyIsOn = (site: Cluster, vm: VmName, node: string): Promise<Stored<DrbdResource>> =>
  site.until(drbdResources, vm, ({ status = {} }) => {
    const { placement, replica, visits } = status;
    return placement?.node === node && replica?.placement === placement.id && replica.inSync && !visits;
  });
