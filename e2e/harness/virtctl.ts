// KubeVirt's subresources, which virtctl calls. Each rejects with virt-api's refusal.
import type { KubeClient, ObjectName } from '@site-recovery/kube';
import { SUBRESOURCE_GROUP } from '../lab/kubevirt/registration.ts';

export type VmAction = 'start' | 'stop' | 'restart' | 'migrate' | 'addvolume' | 'removevolume' | 'freeze' | 'unfreeze';

/** `virtualmachineinstances` changes only the running instance, as virtctl does without `--persist`. */
export type ActionTarget = 'virtualmachines' | 'virtualmachineinstances';

export async function virtctl(
  cluster: KubeClient,
  action: VmAction,
  { namespace, name }: ObjectName,
  body: object = {},
  target: ActionTarget = 'virtualmachines',
): Promise<void> {
  const path = `/apis/${SUBRESOURCE_GROUP}/v1/namespaces/${namespace}/${target}/${name}/${action}`;
  await cluster.requestText('PUT', path, { body });
}

/** The body of an `addvolume`. */
export const plugging = (name: string, claimName: string): object => ({
  name,
  disk: { name, disk: { bus: 'scsi' } },
  volumeSource: { persistentVolumeClaim: { claimName } },
});
