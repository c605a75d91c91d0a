// When the point from before a resync is no longer needed. Until then it may be all that its VM can start from.
import { currentReplica, type DrbdResource, type DrbdVolume } from '@site-recovery/api';
import type { KubeObject, Stored } from '@site-recovery/kube';
import type { Entry } from './entries.ts';

type Taken = Pick<Entry, 'secret' | 'disks'>;

/** A later object of the same name has other data. Both times are from the site's API server. */
export const isTakenOf = ({ secret }: Taken, object: Stored<KubeObject> | undefined): boolean =>
  !!object && Date.parse(object.metadata.creationTimestamp) <= Date.parse(secret.creationTimestamp);

const volumeOn = (claim: string, resource: DrbdResource | undefined): DrbdVolume | undefined =>
  resource?.spec.volumes.find(({ backingClaim }) => backingClaim === claim);

/** The disks that the copy has let go of, or is letting go of, and so will never bring up to date. */
export function disksLeftBehind(entry: Taken, resource: Stored<DrbdResource> | undefined): Entry['disks'] {
  const staying = isTakenOf(entry, resource) && !resource?.metadata.deletionTimestamp ? resource : undefined;
  return entry.disks.filter(({ claim }) => !volumeOn(claim, staying));
}

/** The very copy that the point was taken of is whole again, in those of the point's disks that it still has. */
export function hasCaughtUp(entry: Taken, resource: Stored<DrbdResource> | undefined): boolean {
  const report = isTakenOf(entry, resource) ? currentReplica(resource) : undefined;
  const isWhole = (volume: DrbdVolume): boolean =>
    report?.volumes.find(({ number }) => number === volume.number)?.disk === 'UpToDate';
  const volumes = entry.disks.flatMap(({ claim }) => volumeOn(claim, resource) ?? []);
  return !!(report?.inSync ?? report?.writable) && volumes.every(isWhole);
}

/** A claim that outlasts its copy may be half synced, however it is labelled or used. */
export const hasOutlastedClaims = (entry: Taken, claims: (Stored<KubeObject> | undefined)[]): boolean =>
  !claims.some((claim) => isTakenOf(entry, claim) && !claim?.metadata.deletionTimestamp);

/** As far as the copy alone tells. With a disk left behind, it depends on that disk's claim. */
export function isOutlived(entry: Entry): boolean {
  const resource = entry.site.resources.get(entry.vm);
  return hasCaughtUp(entry, resource) && disksLeftBehind(entry, resource).length === 0;
}
