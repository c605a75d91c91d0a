// When the point from before a resync is no longer needed. Until then it may be all that its VM can start from.
import { currentReplica, type DrbdResource } from '@site-recovery/api';
import type { KubeObject, Stored } from '@site-recovery/kube';
import type { Entry } from './entries.ts';

type Dated = Pick<Entry, 'secret'>;

/** A later object of the same name has other data. Both times are from the site's API server. */
export const isTakenOf = ({ secret }: Dated, object: Stored<KubeObject> | undefined): boolean =>
  !!object && Date.parse(object.metadata.creationTimestamp) <= Date.parse(secret.creationTimestamp);

/** The very copy that the point was taken of is whole again. */
export function hasCaughtUp(entry: Dated, resource: Stored<DrbdResource> | undefined): boolean {
  const report = isTakenOf(entry, resource) ? currentReplica(resource) : undefined;
  return !!(report?.inSync ?? report?.writable);
}

/** A claim that outlasts its copy may be half synced, however it is labelled or used. */
export const hasOutlastedClaims = (entry: Dated, claims: (Stored<KubeObject> | undefined)[]): boolean =>
  !claims.some((claim) => isTakenOf(entry, claim) && !claim?.metadata.deletionTimestamp);
