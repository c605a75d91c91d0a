import { Output } from '../cli/output.ts';
import { connect } from '../connect.ts';
import { installAccounts } from './install.ts';
import { addressOf, connectToWorkload, storeCredential, type CredentialOptions } from './store.ts';
import { issueToken, listTokens } from './tokens.ts';

/** Safe to run again: a token that was issued before is used again, and none is revoked. */
export async function createCredential(options: CredentialOptions): Promise<void> {
  const output = new Output(options);
  const workload = connectToWorkload(options);
  const manager = connect(options);
  await installAccounts(workload.client, output);
  const token =
    (await listTokens(workload.client)).find(({ data }) => data?.token) ?? (await issueToken(workload.client));
  const address = await addressOf(workload, token, options.server);
  await storeCredential(manager, options, address, token);
  const { secret: name, key } = options;
  output.result(
    { namespace: manager.namespace, kubeconfigSecretRef: { name, key }, server: address.server },
    `Stored the credential in ${manager.namespace}. Use kubeconfigSecretRef: {name: ${name}, key: ${key}}`,
  );
}
