// Claims that have no volume yet, and so hold nothing.
import { metadataClaimName, type Problem } from '@site-recovery/api';
import type { PersistentVolumeClaim } from '@site-recovery/kube';
import { named, type Facts } from './facts.ts';
import { isOwnedBy } from './volumes.ts';

/** Kubernetes sets this when it hands a claim to its provisioner, which for some classes waits until a pod has a node. */
const HANDED_OVER = 'volume.kubernetes.io/storage-provisioner';

const USUAL_PROVISIONING_MS = 15_000;

const isUnbound = <C extends PersistentVolumeClaim>(claim: C | undefined): claim is C =>
  claim !== undefined && !claim.spec?.volumeName && !claim.metadata.deletionTimestamp;

/** A claim's class cannot change, so another class takes another claim. */
export const misclassedMetadata = ({ resource, claims }: Facts): PersistentVolumeClaim[] =>
  resource.spec.volumes.flatMap(({ disk, storageClassName }) => {
    const claim = named(claims, metadataClaimName(resource.metadata.name, disk));
    const isOutdated = isUnbound(claim) && !!storageClassName && claim.spec?.storageClassName !== storageClassName;
    return isOutdated && isOwnedBy(resource, claim) ? [claim] : [];
  });

const BLOCK_ADVICE =
  'If the class has no Block volumes, as NFS and CephFS have none, set spec.replicationConfig.drbdMetadataConfig.storageClassName in the ProtectionRequest.';
const MAPPING_ADVICE = "If the class cannot serve it, map it to another in the zone's spec.mappings.storageClasses.";

export function unprovisioned({ resource, claims, now }: Facts): Problem | undefined {
  const [pending] = resource.spec.volumes
    .flatMap(({ disk, backingClaim, persistentState }) => [
      { claim: named(claims, backingClaim), advice: persistentState ? BLOCK_ADVICE : MAPPING_ADVICE },
      { claim: named(claims, metadataClaimName(resource.metadata.name, disk)), advice: BLOCK_ADVICE },
    ])
    .filter(({ claim }) => isUnbound(claim) && claim.metadata.annotations?.[HANDED_OVER]);
  if (!pending?.claim) return undefined;
  const { metadata, spec } = pending.claim;
  if (now - Date.parse(metadata.creationTimestamp) < USUAL_PROVISIONING_MS) {
    return { reason: 'Starting', message: `Claim ${metadata.name} is being provisioned.` };
  }
  const kind = [...(spec?.accessModes ?? []), spec?.volumeMode].join(' ');
  return {
    reason: 'ClaimNotBound',
    message: `StorageClass ${spec?.storageClassName} has not provided a ${kind} volume for claim ${metadata.name}, whose Events say why. ${pending.advice}`,
  };
}
