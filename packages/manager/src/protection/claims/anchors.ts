// Anchors a protected VM and the claims that hold its data, so that deleting an owner takes none of them along.
import { ANNOTATIONS, isAnchored, needsAnchor, withAnchor, withoutAnchor, type Resource } from '@site-recovery/api';
import {
  errorMessage,
  isConflict,
  namespaces,
  persistentVolumeClaims,
  type KubeObject,
  type PersistentVolumeClaim,
} from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import type { ManagerContext } from '../../context.ts';
import type { Site } from '../../sites/site.ts';
import type { Facts, Side } from '../facts.ts';

export interface AnchorChange {
  resource: Resource<unknown>;
  object: KubeObject;
  isWanted: boolean;
}

/** Anchors last as long as the site's DRBDResource, and so are gone before anything is handed back. */
export function anchorChanges({ resource, vm, claims }: Pick<Side, 'resource' | 'vm' | 'claims'>): AnchorChange[] {
  const holdsData = ({ metadata }: PersistentVolumeClaim): boolean =>
    metadata.annotations?.[ANNOTATIONS.parkedState] !== undefined ||
    resource?.spec.volumes.some(({ backingClaim }) => backingClaim === metadata.name) === true;
  const candidates = [
    ...(vm ? [{ resource: virtualMachines, object: vm, isKept: true }] : []),
    ...claims.map((claim) => ({ resource: persistentVolumeClaims, object: claim, isKept: holdsData(claim) })),
  ];
  return candidates.flatMap(({ isKept, ...candidate }) => {
    const { metadata } = candidate.object;
    const isWanted = resource !== undefined && isKept && needsAnchor(metadata);
    return isWanted === isAnchored(metadata) || metadata.deletionTimestamp ? [] : [{ ...candidate, isWanted }];
  });
}

async function change({ client }: Site, { resource, object: { metadata }, isWanted }: AnchorChange): Promise<void> {
  const namespace = isWanted ? await client.get(namespaces, { name: metadata.namespace ?? '' }) : undefined;
  const ownerReferences = namespace ? withAnchor(metadata, namespace.metadata) : withoutAnchor(metadata);
  await client.patch(resource, metadata, { metadata: { resourceVersion: metadata.resourceVersion, ownerReferences } });
}

/** Resolves to whether the facts are out of date now. A site that refuses must not hold up the rest of protection. */
export async function keepAnchors({ sites, program }: ManagerContext, { active, replica }: Facts): Promise<boolean> {
  for (const side of [active, replica].filter(({ reachable }) => reachable)) {
    for (const wanted of anchorChanges(side)) {
      try {
        await change(sites[side.site], wanted);
        return true;
      } catch (error) {
        if (isConflict(error)) return true;
        const { namespace, name } = wanted.object.metadata;
        program.log.warn({ site: side.name, namespace, name, cause: errorMessage(error) }, 'could not change owners');
      }
    }
  }
  return false;
}
