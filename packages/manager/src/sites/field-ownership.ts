import { API_GROUP, PRODUCT } from '@site-recovery/api';
import { isInvalid, jsonEqual, type KubeClient, type KubeObject, type Resource } from '@site-recovery/kube';

export const SITE_FIELD_MANAGER = `${PRODUCT}-manager`;

const ATTEMPTS = 5;

type Fields = { [field: string]: Fields };

/** Our own labels and annotations. Something must stay, as an object that nobody owns conflicts with every apply. */
function ownMarksIn({ 'f:metadata': metadata = {} }: Fields): Fields {
  const own = (marks: Fields | undefined): Fields | undefined =>
    marks &&
    Object.fromEntries(Object.entries(marks).filter(([key]) => key === '.' || key.startsWith(`f:${API_GROUP}/`)));
  const [labels, annotations] = [own(metadata['f:labels']), own(metadata['f:annotations'])];
  const kept = {
    ...metadata,
    ...(labels && { 'f:labels': labels }),
    ...(annotations && { 'f:annotations': annotations }),
  };
  return Object.keys(kept).length > 0 ? { 'f:metadata': kept } : {};
}

/**
 * Gives up our claim on the user's fields that we have just written. A server-side apply of the user's own manifest
 * would otherwise conflict with us, before a guard could fit it to this site.
 */
export async function disownFields(
  client: KubeClient,
  resource: Resource<unknown>,
  written: KubeObject,
): Promise<void> {
  let object: KubeObject | undefined = written;
  for (let attempt = 1; object; attempt++) {
    const entries = object.metadata.managedFields ?? [];
    const index = entries.findIndex(({ manager, subresource }) => manager === SITE_FIELD_MANAGER && !subresource);
    const fields = (entries[index]?.fieldsV1 ?? {}) as Fields;
    if (jsonEqual(fields, ownMarksIn(fields))) return;
    const entry = `/metadata/managedFields/${index}`;
    try {
      await client.jsonPatch(resource, object.metadata, [
        { op: 'test', path: `${entry}/manager`, value: SITE_FIELD_MANAGER },
        { op: 'test', path: `${entry}/fieldsV1`, value: fields },
        { op: 'replace', path: `${entry}/fieldsV1`, value: ownMarksIn(fields) },
      ]);
      return;
    } catch (error) {
      // The entries are ordered by time, so another's write can move ours.
      if (!isInvalid(error) || attempt === ATTEMPTS) throw error;
      object = await client.get(resource, object.metadata);
    }
  }
}
