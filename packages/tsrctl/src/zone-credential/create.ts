import { installAccounts } from './install.ts';
import { connectToBoth, storeCredential, type CredentialOptions } from './store.ts';
import { issueToken, listTokens } from './tokens.ts';

/** Safe to run again: a token that was issued before is used again, and none is revoked. */
export async function createCredential(options: CredentialOptions): Promise<void> {
  const sessions = connectToBoth(options);
  const { client } = sessions.workload;
  await installAccounts(client);
  const issued = (await listTokens(client)).find(({ data }) => data?.token);
  await storeCredential(sessions, issued ?? (await issueToken(client)), options);
}
