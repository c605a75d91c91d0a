// A drain shuts a protected VM down where it would have migrated an unprotected one. KubeVirt takes that for the guest's
// own wish, and only the launcher pod shows that it was not.
import { LABELS, vmKey } from '@site-recovery/api';
import { Controller, pods, type Pod, type Stored } from '@site-recovery/kube';
import { heldAfterEviction, isLive, LAUNCHER_SELECTOR, type VirtualMachineInstance } from '@site-recovery/kubevirt';
import type { ManagerContext } from '../../context.ts';
import type { Site } from '../../sites/site.ts';
import { updateVm } from '../../sites/vm-power.ts';

const isEviction = ({ type, status, reason }: { type: string; status: string; reason?: string }): boolean =>
  type === 'DisruptionTarget' && status === 'True' && reason === 'EvictionByEvictionAPI';

function trimLauncher({ apiVersion, kind, metadata, status }: Stored<Pod>): Stored<Pod> {
  const kept = { phase: status?.phase, conditions: status?.conditions?.filter(isEviction) };
  return { apiVersion, kind, metadata: { ...metadata, labels: undefined, annotations: undefined }, status: kept };
}

const isMarked = (pod: Pod | undefined): boolean => pod?.status?.conditions?.some(isEviction) ?? false;

/**
 * Whether an eviction is ending a guest that was meant to run on. A drain also evicts the pod of a guest that has ended,
 * or is being stopped. The API server marks a pod first and deletes it then, so the pod before shows which it is.
 */
export function cutsShort(pod: Pod, before: Pod | undefined, vmi: VirtualMachineInstance | undefined): boolean {
  if (!pod.metadata.deletionTimestamp || !isMarked(pod) || before?.metadata.deletionTimestamp) return false;
  if (before) return before.status?.phase !== 'Succeeded' && before.status?.phase !== 'Failed';
  return isLive(vmi) && !vmi.metadata.deletionTimestamp;
}

/** Holds each evicted VM for a restart, which the protection controller ends as it does any other. */
export function restartEvictedVms(context: ManagerContext, site: Site): void {
  /** The UID of the evicted instance, by `vmKey`. */
  const evicted = new Map<string, string>();

  async function reconcile(key: string): Promise<void> {
    const [vm, vmi, uid] = [site.vms.get(key), site.vmis.get(key), evicted.get(key)];
    const isDue = uid && (vmi?.metadata.uid ?? uid) === uid && vm && context.requestFor(vm.metadata);
    const isBeingStopped = vm?.status?.stateChangeRequests?.at(-1)?.action === 'Stop';
    const wanted = isDue && !isBeingStopped ? heldAfterEviction(vm) : undefined;
    if (vm && wanted) await updateVm(site, vm, wanted);
    if (evicted.get(key) === uid) evicted.delete(key);
  }

  const controller = new Controller({ name: `evictions-${site.id}`, log: context.program.log, reconcile });
  const labelSelector = `${LAUNCHER_SELECTOR},${LABELS.protected}`;
  site.cache(pods, { labelSelector, transform: trimLauncher }).onChange((pod, before) => {
    const owner = pod?.metadata.ownerReferences?.find(({ kind }) => kind === 'VirtualMachineInstance');
    if (!pod || !owner) return;
    const key = vmKey({ namespace: pod.metadata.namespace, name: owner.name });
    if (!cutsShort(pod, before, site.vmis.get(key))) return;
    evicted.set(key, owner.uid);
    controller.add(key);
  });
  context.program.run(controller);
}
