import { PRODUCT } from '@site-recovery/api';
import { isInvalid, type KubeClient, type KubeObject } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';

export const SITE_FIELD_MANAGER = `${PRODUCT}-manager`;

const ATTEMPTS = 5;

/**
 * Gives up our claim on the fields of a VM's spec that we have just written. A server-side apply of the VM's own
 * manifest would otherwise conflict with us, before the guard could map it onto the frontends.
 */
export async function disownSpec(client: KubeClient, written: KubeObject): Promise<void> {
  let vm: KubeObject | undefined = written;
  for (let attempt = 1; vm; attempt++) {
    const index = (vm.metadata.managedFields ?? []).findIndex(
      ({ manager, fieldsV1 }) => manager === SITE_FIELD_MANAGER && 'f:spec' in (fieldsV1 ?? {}),
    );
    if (index < 0) return;
    const entry = `/metadata/managedFields/${index}`;
    try {
      await client.jsonPatch(virtualMachines, vm.metadata, [
        { op: 'test', path: `${entry}/manager`, value: SITE_FIELD_MANAGER },
        { op: 'remove', path: `${entry}/fieldsV1/f:spec` },
      ]);
      return;
    } catch (error) {
      // The entries are ordered by time, so another's write can move ours.
      if (!isInvalid(error) || attempt === ATTEMPTS) throw error;
      vm = await client.get(virtualMachines, vm.metadata);
    }
  }
}
