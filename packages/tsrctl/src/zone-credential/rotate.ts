import type { Secret } from '@site-recovery/kube';
import { textsOf, type ClusterAddress } from '@site-recovery/manifests';
import { CliError } from '../cli/errors.ts';
import { Output } from '../cli/output.ts';
import { count } from '../cli/text.ts';
import { connect } from '../connect.ts';
import { installAccounts } from './install.ts';
import { requireRightCluster } from './right-cluster.ts';
import {
  addressOf,
  connectToWorkload,
  readStored,
  storeCredential,
  vetStored,
  type CredentialOptions,
} from './store.ts';
import { issueToken, listTokens, revoke } from './tokens.ts';

/** The address that the zone already uses for this cluster, which may not be the administrator's own. */
function addressInUse(stored: Buffer, tokens: Secret[]): ClusterAddress | undefined {
  const vetted = vetStored(stored);
  if (vetted instanceof CliError) return undefined;
  return tokens.some((each) => textsOf(each).token === vetted.user.token) ? vetted.cluster : undefined;
}

/** Revokes last, so that the zone has a working credential wherever this is cut short. */
export async function rotateCredential(options: CredentialOptions): Promise<void> {
  const output = new Output(options);
  const workload = connectToWorkload(options);
  const manager = connect(options);
  const stored = await readStored(manager, options);
  await requireRightCluster(manager, workload, options);
  if (options.refreshRbac) await installAccounts(workload.client, output);
  const earlier = await listTokens(workload.client);
  const token = await issueToken(workload.client);
  const address =
    (!options.server && addressInUse(stored, earlier)) || (await addressOf(workload, token, options.server));
  await storeCredential(manager, options, address, token);
  await revoke(workload.client, earlier);
  output.result(
    { server: address.server, revoked: earlier.length },
    `Stored a new credential for ${address.server}, and revoked ${count(earlier.length, 'earlier one')}`,
  );
}
