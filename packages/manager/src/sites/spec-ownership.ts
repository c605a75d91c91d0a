import { PRODUCT } from '@site-recovery/api';
import { isInvalid, type KubeClient, type KubeObject, type Resource } from '@site-recovery/kube';

export const SITE_FIELD_MANAGER = `${PRODUCT}-manager`;

const ATTEMPTS = 5;

/**
 * Gives up our claim on the fields of a spec that we have just written. A server-side apply of the user's own
 * manifest would otherwise conflict with us, before a guard could fit it to this site.
 */
export async function disownSpec(
  client: KubeClient,
  resource: Resource<KubeObject>,
  written: KubeObject,
): Promise<void> {
  let object: KubeObject | undefined = written;
  for (let attempt = 1; object; attempt++) {
    const index = (object.metadata.managedFields ?? []).findIndex(
      ({ manager, fieldsV1 }) => manager === SITE_FIELD_MANAGER && 'f:spec' in (fieldsV1 ?? {}),
    );
    if (index < 0) return;
    const entry = `/metadata/managedFields/${index}`;
    try {
      await client.jsonPatch(resource, object.metadata, [
        { op: 'test', path: `${entry}/manager`, value: SITE_FIELD_MANAGER },
        { op: 'remove', path: `${entry}/fieldsV1/f:spec` },
      ]);
      return;
    } catch (error) {
      // The entries are ordered by time, so another's write can move ours.
      if (!isInvalid(error) || attempt === ATTEMPTS) throw error;
      object = await client.get(resource, object.metadata);
    }
  }
}
