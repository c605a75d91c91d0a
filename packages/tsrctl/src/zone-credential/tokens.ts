import { randomBytes } from 'node:crypto';
import { SYSTEM_NAMESPACE } from '@site-recovery/api';
import { pause, secrets, serviceAccounts, type KubeClient, type Secret } from '@site-recovery/kube';
import { isTokenOf, PRODUCT_LABELS, tokenSecretOf, zoneCredentialAccount } from '@site-recovery/manifests';
import { CliError, EXIT } from '../cli/errors.ts';

const ISSUE_TIMEOUT_MS = 30_000;

const account = { namespace: SYSTEM_NAMESPACE, name: zoneCredentialAccount.name };

export async function listTokens(client: KubeClient): Promise<Secret[]> {
  const ours = await client.list(secrets, { namespace: SYSTEM_NAMESPACE, labelSelector: PRODUCT_LABELS });
  return ours.filter((secret) => isTokenOf(account.name, secret));
}

export async function revoke(client: KubeClient, tokens: Secret[]): Promise<void> {
  for (const { metadata } of tokens) await client.delete(secrets, metadata);
}

export async function issueToken(client: KubeClient): Promise<Secret> {
  if (!(await client.get(serviceAccounts, account))) {
    throw new CliError(`${client.server} has no ServiceAccount ${account.name}`, 'Add --refresh-rbac to install it.');
  }
  const name = `${account.name}-token-${randomBytes(4).toString('hex')}`;
  const { metadata } = await client.create(secrets, tokenSecretOf(account.name, name));
  for (const deadline = Date.now() + ISSUE_TIMEOUT_MS; Date.now() < deadline; await pause(100)) {
    const secret = await client.get(secrets, metadata);
    if (secret?.data?.token) return secret;
  }
  await client.delete(secrets, metadata);
  const message = `${client.server} issued no token in ${ISSUE_TIMEOUT_MS / 1000} s`;
  throw new CliError(message, 'Check its controller manager, and try again.', EXIT.timedOut);
}
