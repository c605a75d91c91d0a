// A replica that is not proven redundant is left to the user, who deletes it.
import { LABELS } from '@site-recovery/api';
import { events, keyOf, persistentVolumeClaims, type KubeObject } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import { ZONE_NAMESPACE, type RunningLab } from '../harness/standalone.ts';
import { LOOSE_VMS, NAMESPACE } from './plan.ts';

const isUsers = ({ metadata }: KubeObject): boolean =>
  !metadata.labels?.[LABELS.protected] && !metadata.deletionTimestamp;

/** Only what an Event has named, so that anything else left behind still counts. Resolves to the VMs' names. */
export async function deleteKeptReplicas({ manager, cluster2 }: RunningLab): Promise<string[]> {
  const kept = await manager.list(events, { namespace: ZONE_NAMESPACE, fieldSelector: { reason: 'ReplicaKept' } });
  if (kept.length === 0) return [];
  const isNamed = (claim: KubeObject): boolean => kept.some(({ message }) => message?.includes(keyOf(claim)));
  const claims = (await cluster2.list(persistentVolumeClaims, { namespace: NAMESPACE })).filter(isNamed);
  const deleted: string[] = [];
  for (const vm of LOOSE_VMS) {
    const own = claims.filter(({ metadata }) => metadata.name.startsWith(`${vm.name}-disk`));
    const standby = await cluster2.get(virtualMachines, vm);
    if (own.length === 0 || !own.every(isUsers) || (standby && !isUsers(standby))) continue;
    await cluster2.delete(virtualMachines, vm);
    for (const { metadata } of own) await cluster2.delete(persistentVolumeClaims, metadata);
    deleted.push(vm.name);
  }
  return deleted;
}
