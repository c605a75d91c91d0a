import { createHash } from 'node:crypto';
import { derivedName, SERVICE_ACCOUNTS, SYSTEM_NAMESPACE, type ProtectionZone } from '@site-recovery/api';
import { pause, secrets, type KubeClient } from '@site-recovery/kube';
import { isTokenOf, kubeconfigOf, PRODUCT_SELECTOR, textsOf, tokenSecretOf } from '@site-recovery/manifests';
import type { SiteConnection } from './connection.ts';

const ISSUE_TIMEOUT_MS = 5000;

/** Rotating the zone's credential, which can read this token, replaces it. So does adoption by another zone. */
export function managerTokenName(zone: ProtectionZone, { kubeconfig }: SiteConnection): string {
  const origin = createHash('sha256').update(`${zone.metadata.uid}${kubeconfig}`).digest('hex');
  return derivedName(SERVICE_ACCOUNTS.manager, 'token', origin.slice(0, 8));
}

/** The manager's kubeconfig for a site. Its token has no end date, since a failover must not need the operator. */
export async function managerKubeconfig(zone: ProtectionZone, connection: SiteConnection): Promise<string | undefined> {
  const secret = tokenSecretOf(SERVICE_ACCOUNTS.manager, managerTokenName(zone, connection));
  for (const deadline = Date.now() + ISSUE_TIMEOUT_MS; Date.now() < deadline; await pause(50)) {
    const { token } = textsOf(await connection.deployer.converge(secret));
    if (token) return kubeconfigOf(connection.address, { token });
  }
  return undefined;
}

export async function revokeManagerTokens(client: KubeClient, except?: string): Promise<void> {
  const ours = await client.list(secrets, { namespace: SYSTEM_NAMESPACE, labelSelector: PRODUCT_SELECTOR });
  const stale = ours.filter((secret) => isTokenOf(SERVICE_ACCOUNTS.manager, secret) && secret.metadata.name !== except);
  for (const { metadata } of stale) await client.delete(secrets, metadata);
}
