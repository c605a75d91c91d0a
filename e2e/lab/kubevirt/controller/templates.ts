import { ownerReference } from '@site-recovery/kube';
import type { Account } from '../account.ts';
import { DATA_SOURCES, DATA_VOLUMES, VMS, type DataVolumeSpec, type Vm } from '../objects.ts';
import type { VirtView } from '../virt-view.ts';

const USABLE_PHASES = ['Succeeded', 'WaitForFirstConsumer'];

/** KubeVirt looks a DataSource up itself, even if the claim that the DataVolume would fill is there already. */
async function resolved(virt: VirtView, vm: Vm, { sourceRef, ...spec }: DataVolumeSpec): Promise<DataVolumeSpec> {
  if (!sourceRef) return spec;
  const found = await virt.cluster.client.get(DATA_SOURCES, { namespace: vm.metadata.namespace, ...sourceRef });
  if (!found) throw new Error(`DataSource "${sourceRef.name}" not found`);
  return { ...spec, source: found.spec.source };
}

/** Creates the DataVolumes of the VM's templates, and adopts those with no controller. Resolves to whether all are usable. */
export async function provideDataVolumes(virt: VirtView, account: Account, vm: Vm): Promise<boolean> {
  const { namespace, uid } = vm.metadata;
  let usable = true;
  for (const { metadata, spec } of vm.spec.dataVolumeTemplates ?? []) {
    const existing = virt.dataVolumes.get({ namespace, name: metadata.name });
    const ownerReferences = [...(existing?.metadata.ownerReferences ?? []), ownerReference(VMS, vm)];
    if (!existing) {
      const labels = { ...metadata.labels, 'kubevirt.io/created-by': uid };
      await account.create(DATA_VOLUMES, {
        metadata: { ...metadata, namespace, labels, ownerReferences },
        spec: await resolved(virt, vm, spec),
      });
    } else if (!existing.metadata.ownerReferences?.some(({ controller }) => controller)) {
      await account.patch(DATA_VOLUMES, existing.metadata, { metadata: { ownerReferences } });
    }
    usable &&= USABLE_PHASES.includes(existing?.status?.phase ?? '');
  }
  return usable;
}
