import { LABELS, parseQuantity, type ObjectMeta } from '@site-recovery/api';
import type { ClaimTemplate } from './types.ts';

interface Claim {
  metadata: ObjectMeta;
  spec?: ClaimTemplate;
}

const requestOf = ({ spec }: Claim): number => parseQuantity(spec?.resources?.requests?.storage) ?? 0;

/**
 * What a write to our copy of a claim becomes. The user's manifest describes the claim on its first site, and this one
 * may have another class, other access modes, no source and a larger size, none of which Kubernetes lets change.
 */
export function keepCopyOfClaim<C extends Claim>(incoming: C, stored: C | undefined): C {
  if (stored?.metadata.labels?.[LABELS.copy] === undefined) return incoming;
  const { volumeAttributesClassName, resources } = (incoming.spec ?? {}) as ClaimTemplate & {
    volumeAttributesClassName?: string;
  };
  const isGrown = requestOf(incoming) > requestOf(stored);
  return {
    ...incoming,
    spec: {
      ...stored.spec,
      ...(isGrown && { resources }),
      ...(volumeAttributesClassName && { volumeAttributesClassName }),
    },
  };
}
