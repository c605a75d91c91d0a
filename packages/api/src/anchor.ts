// The garbage collector deletes an object once its last owner has gone, and no guard may stand in its way. So what
// must outlive its owners gets one more, the anchor: its own Namespace, which it could not outlive in any case.
import type { ObjectMeta } from './kind.ts';

type Owners = NonNullable<ObjectMeta['ownerReferences']>;

const isAnchor = ({ apiVersion, kind, controller }: Owners[number]): boolean =>
  apiVersion === 'v1' && kind === 'Namespace' && controller === false;

export const isAnchored = ({ ownerReferences = [] }: ObjectMeta): boolean => ownerReferences.some(isAnchor);

export const withoutAnchor = ({ ownerReferences = [] }: ObjectMeta): Owners =>
  ownerReferences.filter((owner) => !isAnchor(owner));

/** What has no owner is never collected, and what its Namespace owns already is as good as anchored. */
export function needsAnchor(metadata: ObjectMeta): boolean {
  const owners = withoutAnchor(metadata);
  const isNamespace = ({ kind, name }: Owners[number]): boolean => kind === 'Namespace' && name === metadata.namespace;
  return owners.length > 0 && !owners.some(isNamespace);
}

export const withAnchor = (metadata: ObjectMeta, { name, uid }: { name: string; uid: string }): Owners => [
  ...withoutAnchor(metadata),
  { apiVersion: 'v1', kind: 'Namespace', name, uid, controller: false },
];
