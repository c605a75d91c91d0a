import { secrets } from '@site-recovery/kube';
import { installAccounts } from './install.ts';
import { connectToBoth, storeCredential, type CredentialOptions } from './store.ts';
import { issueToken, listTokens } from './tokens.ts';

/** Revokes last, so that the zone has a working credential wherever this is cut short. */
export async function rotateCredential(options: CredentialOptions): Promise<void> {
  const sessions = connectToBoth(options);
  const { manager, workload } = sessions;
  // After a mistyped name or namespace, the credential in use would be revoked and not replaced.
  const stored = await manager.client.get(secrets, { namespace: manager.namespace, name: options.secret });
  if (!stored?.data?.[options.key]) {
    throw new Error(
      `there is no key ${options.key} in a Secret ${options.secret} in ${manager.namespace}: ` +
        'check -n, --secret and --key, or run tsrctl zone-credential create',
    );
  }
  if (options.refreshRbac) await installAccounts(workload.client);
  const earlier = await listTokens(workload.client);
  await storeCredential(sessions, await issueToken(workload.client), options);
  for (const { metadata } of earlier) await workload.client.delete(secrets, metadata);
  console.log(`Revoked ${earlier.length} earlier ${earlier.length === 1 ? 'credential' : 'credentials'}`);
}
