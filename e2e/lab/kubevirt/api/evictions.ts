import type { Account } from '../account.ts';
import { hasEnded, VMIS } from '../objects.ts';
import { POD_ROLES, roleOf, type VirtView } from '../virt-view.ts';

/** Why the pod may not be evicted, or undefined if it may. No guest of the lab can migrate. */
export async function objectionToEvicting(
  virt: VirtView,
  account: Account,
  podKey: string,
  dryRun: boolean,
): Promise<string | undefined> {
  const pod = virt.cluster.pods.get(podKey);
  const vmi = pod && virt.vmis.get(virt.vmiKeyOf(pod) ?? '');
  if (!pod || !vmi || hasEnded(vmi)) return undefined;
  const { name } = vmi.metadata;
  if (roleOf(pod) === POD_ROLES.attachment) return `this hotplug pod holds disks of the running VMI ${name}`;
  if (vmi.spec.evictionStrategy === 'LiveMigrate') return `VMI ${name} is to migrate, and is not live-migratable`;
  if (vmi.spec.evictionStrategy !== 'External') return undefined;
  if (!dryRun) await account.patch(VMIS, vmi.metadata, { status: { evacuationNodeName: pod.spec?.nodeName } });
  return `VMI ${name} is marked for evacuation`;
}
