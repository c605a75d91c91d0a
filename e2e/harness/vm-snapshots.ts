import type { Stored } from '@site-recovery/kube';
import { VM_RESTORES } from '../lab/kubevirt/controller/restores.ts';
import { VM_SNAPSHOT_CONTENTS, VM_SNAPSHOTS, type Backup } from '../lab/kubevirt/controller/snapshots.ts';
import type { VmName } from '../lab/sample-vm.ts';
import type { Cluster } from './cluster.ts';
import { uniqueName } from './requests.ts';

export interface TakenSnapshot extends VmName {
  backups: Backup[];
}

const reference = (name: string): { apiGroup: string; kind: string; name: string } => ({
  apiGroup: 'kubevirt.io',
  kind: 'VirtualMachine',
  name,
});

export function startSnapshot(site: Cluster, { namespace, name }: VmName): Promise<Stored<{ metadata: object }>> {
  return site.create(VM_SNAPSHOTS, {
    metadata: { namespace, name: uniqueName(name) },
    spec: { source: reference(name) },
  });
}

export async function untilTaken(
  site: Cluster,
  { namespace = '', name }: { namespace?: string; name: string },
): Promise<TakenSnapshot> {
  const { status } = await site.until(VM_SNAPSHOTS, { namespace, name }, (snapshot) => snapshot.status?.readyToUse);
  const content = await site.until(VM_SNAPSHOT_CONTENTS, {
    namespace,
    name: status?.virtualMachineSnapshotContentName ?? '',
  });
  return { namespace, name, backups: content.spec.volumeBackups ?? [] };
}

export const takeSnapshot = async (site: Cluster, vm: VmName): Promise<TakenSnapshot> =>
  untilTaken(site, (await startSnapshot(site, vm)).metadata);

/** The target must be stopped, or not exist. */
export async function restoreSnapshot(site: Cluster, { namespace, name }: VmName, target: string): Promise<void> {
  const spec = { target: reference(target), virtualMachineSnapshotName: name };
  const { metadata } = await site.create(VM_RESTORES, { metadata: { namespace, name: uniqueName(name) }, spec });
  await site.until(VM_RESTORES, metadata, ({ status }) => status?.complete);
}
