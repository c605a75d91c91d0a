import { isFinished } from '../../pods/pod-status.ts';
import type { Account } from '../account.ts';
import { hasEnded, isMigratable, VMIS, type Vmi } from '../objects.ts';
import { POD_ROLES, roleOf, type VirtView } from '../virt-view.ts';

/** Why the pod may not be evicted, or undefined if it may. */
export async function objectionToEvicting(
  virt: VirtView,
  account: Account,
  podKey: string,
  dryRun: boolean,
): Promise<string | undefined> {
  const pod = virt.cluster.pods.get(podKey);
  const vmi = pod && virt.vmis.get(virt.vmiKeyOf(pod) ?? '');
  if (!pod || !vmi || hasEnded(vmi) || isFinished(pod)) return undefined;
  const { name } = vmi.metadata;
  const served = virt.podsOf(vmi).find((launcher) => virt.podsOf(launcher).includes(pod));
  if (roleOf(pod) === POD_ROLES.attachment)
    return served && !isFinished(served) ? `this hotplug pod holds disks of the running VMI ${name}` : undefined;
  const { evictionStrategy = 'None' } = vmi.spec;
  const migrates = evictionStrategy.startsWith('LiveMigrate') && isMigratable(vmi);
  if (evictionStrategy === 'LiveMigrate' && !migrates) return `VMI ${name} is to migrate, and is not live-migratable`;
  if (evictionStrategy !== 'External' && !migrates) return undefined;
  if (!dryRun && vmi.status?.nodeName === pod.spec?.nodeName)
    await account.patch(VMIS, vmi.metadata, { status: { evacuationNodeName: pod.spec?.nodeName } });
  return `VMI ${name} is marked for evacuation`;
}

export function objectionToMigrating(vmi: Vmi | undefined): string | undefined {
  if (!vmi || hasEnded(vmi)) return 'there is no running VMI to migrate';
  const condition = vmi.status?.conditions?.find(({ type }) => type === 'LiveMigratable');
  return condition?.status === 'False' ? `Cannot migrate VMI, Reason: ${condition.reason}` : undefined;
}
