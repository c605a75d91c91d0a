// A replica that is not proven redundant is left to the user, who deletes it.
import { LABELS } from '@site-recovery/api';
import { persistentVolumeClaims, type KubeObject } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import type { Cluster, VmName } from '../harness/standalone.ts';

const isUsers = ({ metadata }: KubeObject): boolean =>
  !metadata.labels?.[LABELS.protected] && !metadata.deletionTimestamp;

/** Only what is labelled as kept, so that anything else left behind still counts. Resolves to the VMs' names. */
export async function deleteKeptReplicas(site: Cluster, vms: readonly VmName[]): Promise<string[]> {
  const claims = await site.list(persistentVolumeClaims, { labelSelector: LABELS.keptReplica });
  const deleted: string[] = [];
  for (const vm of vms) {
    const own = claims.filter(({ metadata }) => metadata.name.startsWith(`${vm.name}-disk`));
    if (own.length === 0 || !own.every(isUsers)) continue;
    const standby = await site.get(virtualMachines, vm);
    if (standby && !isUsers(standby)) continue;
    await site.delete(virtualMachines, vm);
    for (const { metadata } of own) await site.delete(persistentVolumeClaims, metadata);
    deleted.push(vm.name);
  }
  return deleted;
}
