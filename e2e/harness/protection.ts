// Checks of protected VMs that several scenarios share.
import {
  drbdResources,
  findCondition,
  LABELS,
  protectionRequests,
  vmId,
  type Condition,
  type DrbdResource,
} from '@site-recovery/api';
import {
  keyOf,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  type KubeObject,
  type Resource,
} from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import type { SiteName } from '../lab/options.ts';
import type { VmName } from '../lab/sample-vm.ts';
import { waitFor } from '../lab/wait-for.ts';
import { requestOf } from './requests.ts';
import type { RunningLab } from './running-lab.ts';

/** Resolves to the condition of the VM's request, once it has this reason. */
export async function untilReason(lab: RunningLab, vm: VmName, reason: string, type = 'Ready'): Promise<Condition> {
  const probe = async (): Promise<Condition | undefined> =>
    findCondition(await lab.manager.get(protectionRequests, requestOf(vm)), type);
  const until = (condition: Condition): boolean => condition.reason === reason;
  return waitFor(`${type} of ${keyOf(vm)} to be ${reason}`, probe, { until });
}

/** Resolves once the VM writes on the site, to the audit's verdict on all that it has written. */
export async function verdictOn(
  lab: RunningLab,
  vm: VmName,
  site: SiteName,
): Promise<{ lost: number; dualWriters: number }> {
  await lab.untilWriting(vm, site);
  const { lost, dualWriters } = await lab.auditVm(keyOf(vm));
  return { lost, dualWriters };
}

export const INTACT = { lost: 0, dualWriters: 0 };

/** Waits until nothing on the sites carries the VM's label. */
export async function untilNoTrace(
  lab: RunningLab,
  vm: VmName,
  sites: SiteName[] = ['cluster1', 'cluster2'],
): Promise<void> {
  const kinds: Resource<KubeObject>[] = [
    drbdResources,
    virtualMachines,
    persistentVolumeClaims,
    persistentVolumes,
    pods,
  ];
  const labelSelector = { [LABELS.protected]: vmId(vm) };
  const probe = async (): Promise<string[]> => {
    const lists = sites.flatMap((site) => kinds.map((kind) => lab.cluster(site).list(kind, { labelSelector })));
    return (await Promise.all(lists)).flat().map((object) => `${object.kind} ${keyOf(object)}`);
  };
  await waitFor(`all traces of ${keyOf(vm)} to go`, probe, { until: (left) => left.length === 0 });
}

/** Collects every version of a site's DRBDResource from now on, until the returned function is called. */
export const recordCopy = (lab: RunningLab, vm: VmName, site: SiteName): Promise<() => Promise<DrbdResource[]>> =>
  lab.cluster(site).record(drbdResources, vm);
