import { PRODUCT, SYSTEM_NAMESPACE } from '@site-recovery/api';
import { PRODUCT_LABELS, type Manifest } from './manifest.ts';

export type SecretManifest = Manifest & { type: string; data?: Record<string, string> };

/** The Lease by which a zone holds a workload cluster. Its holder is the zone's `namespace/name`. */
export const CLAIM_LEASE = { namespace: SYSTEM_NAMESPACE, name: `${PRODUCT}-zone-claim` };

/** Beside each serving certificate: the CA that signs it. No pod mounts it. */
export const AUTHORITY_SECRET = `${PRODUCT}-webhook-ca`;

// Unlike a requested token, one of this type has no end date, and deleting its Secret revokes it.
const TOKEN_TYPE = 'kubernetes.io/service-account-token';
const ACCOUNT_ANNOTATION = 'kubernetes.io/service-account.name';

export function secretOf(
  metadata: Manifest['metadata'],
  texts: Record<string, string>,
  type = 'Opaque',
): SecretManifest {
  const data = Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString('base64')] as const);
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { labels: PRODUCT_LABELS, ...metadata },
    type,
    data: Object.fromEntries(data),
  };
}

export const textsOf = (secret: { data?: Record<string, string> } | undefined): Record<string, string> =>
  Object.fromEntries(
    Object.entries(secret?.data ?? {}).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]),
  );

/** The cluster's controller manager fills in the token. */
export const tokenSecretOf = (account: string, name: string): SecretManifest => ({
  apiVersion: 'v1',
  kind: 'Secret',
  type: TOKEN_TYPE,
  metadata: {
    namespace: SYSTEM_NAMESPACE,
    name,
    labels: PRODUCT_LABELS,
    annotations: { [ACCOUNT_ANNOTATION]: account },
  },
});

export const isTokenOf = (account: string, secret: { type?: string; metadata: Manifest['metadata'] }): boolean =>
  secret.type === TOKEN_TYPE && secret.metadata.annotations?.[ACCOUNT_ANNOTATION] === account;
