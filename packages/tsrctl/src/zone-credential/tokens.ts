import { SYSTEM_NAMESPACE } from '@site-recovery/api';
import { pause, secrets, serviceAccounts, type KubeClient, type Secret } from '@site-recovery/kube';
import { PRODUCT_LABELS, zoneCredentialAccount } from '@site-recovery/manifests';

// Unlike a requested token, one of this type has no end date, and deleting its Secret revokes it.
const TOKEN_TYPE = 'kubernetes.io/service-account-token';
const ACCOUNT_ANNOTATION = 'kubernetes.io/service-account.name';
const ISSUE_TIMEOUT_MS = 30_000;

const account = { namespace: SYSTEM_NAMESPACE, name: zoneCredentialAccount.name };

export async function listTokens(client: KubeClient): Promise<Secret[]> {
  const ours = await client.list(secrets, { namespace: SYSTEM_NAMESPACE, labelSelector: PRODUCT_LABELS });
  return ours.filter(
    ({ type, metadata }) => type === TOKEN_TYPE && metadata.annotations?.[ACCOUNT_ANNOTATION] === account.name,
  );
}

export async function issueToken(client: KubeClient): Promise<Secret> {
  if (!(await client.get(serviceAccounts, account))) {
    throw new Error(`${client.server} has no ServiceAccount ${account.name}: add --refresh-rbac to install it`);
  }
  const { metadata } = await client.create(secrets, {
    type: TOKEN_TYPE,
    metadata: {
      namespace: SYSTEM_NAMESPACE,
      generateName: `${account.name}-token-`,
      labels: PRODUCT_LABELS,
      annotations: { [ACCOUNT_ANNOTATION]: account.name },
    },
  });
  for (const deadline = Date.now() + ISSUE_TIMEOUT_MS; Date.now() < deadline; await pause(100)) {
    const secret = await client.get(secrets, metadata);
    if (secret?.data?.token) return secret;
  }
  await client.delete(secrets, metadata);
  throw new Error(`${client.server} issued no token in ${ISSUE_TIMEOUT_MS / 1000} s: check its controller manager`);
}
