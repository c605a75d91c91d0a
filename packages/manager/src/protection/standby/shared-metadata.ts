// Keeps the labels and annotations of a user's object and of our copy of it alike, key by key.
import { createHash } from 'node:crypto';
import { sharedDigests } from '@site-recovery/api';
import { jsonEqual, type KubeClient, type KubeObject, type Resource } from '@site-recovery/kube';
import { isOwnMark, MARK_FIELDS, type Marks, type Portability } from '@site-recovery/kubevirt';
import { disownFields } from '../../sites/field-ownership.ts';

type Field = keyof Marks;
type Changes = Partial<Record<Field, Record<string, string | null>>>;

const sharedOf = (copy: Marks): Marks => sharedDigests.read(copy) ?? {};

const digestOf = (value: string | undefined): string | undefined =>
  value === undefined ? undefined : createHash('sha256').update(value).digest('hex').slice(0, 12);

const valuesOf = (marks: Marks, field: Field): Map<string, string> => new Map(Object.entries(marks[field] ?? {}));

/** An edit of the original always wins. An edit of the copy is carried back only from where a VM runs on it. */
export function shareMetadata(
  original: Marks,
  copy: Marks,
  copyIsInUse: boolean,
  travels: Portability,
): { original: Changes; copy: Changes } {
  const changes = { original: {} as Changes, copy: {} as Changes };
  const set = (on: Changes, field: Field, key: string, value: string | undefined): unknown =>
    (on[field] = { ...on[field], [key]: value ?? null });
  const shared: Marks = {};
  for (const field of MARK_FIELDS) {
    const [theirs, ours, digests] = [valuesOf(original, field), valuesOf(copy, field), valuesOf(sharedOf(copy), field)];
    for (const key of new Set([...theirs.keys(), ...(copyIsInUse ? ours.keys() : []), ...digests.keys()])) {
      if (!travels(key) || isOwnMark(field, key)) continue;
      const copyWins = copyIsInUse && digestOf(theirs.get(key)) === digests.get(key);
      const value = (copyWins ? ours : theirs).get(key);
      if (value !== theirs.get(key)) set(changes.original, field, key, value);
      if (value !== ours.get(key)) set(changes.copy, field, key, value);
      const digest = digestOf(value);
      if (digest) digests.set(key, digest);
      else digests.delete(key);
    }
    if (digests.size > 0) shared[field] = Object.fromEntries(digests);
  }
  if (!jsonEqual(shared, sharedOf(copy)))
    set(changes.copy, 'annotations', sharedDigests.key, sharedDigests.write(shared));
  return changes;
}

/** What a new copy starts with. */
export function metadataOfCopy(original: Marks, travels: Portability): Marks {
  return shareMetadata(original, {}, false, travels).copy as Marks;
}

export interface Twin {
  client: KubeClient;
  object: KubeObject;
}

/** The original is written first, so that a crash in between loses no edit. */
export async function keepMetadataShared(
  resource: Resource<unknown>,
  twins: { original: Twin; copy: Twin },
  copyIsInUse: boolean,
  travels: Portability,
): Promise<void> {
  const changes = shareMetadata(twins.original.object.metadata, twins.copy.object.metadata, copyIsInUse, travels);
  for (const role of ['original', 'copy'] as const) {
    const { client, object } = twins[role];
    const metadata = { ...changes[role], resourceVersion: object.metadata.resourceVersion };
    if (Object.keys(changes[role]).length === 0) continue;
    await disownFields(client, resource, await client.patch(resource, object.metadata, { metadata }));
  }
}
