import { leases, namespaces, parseKey } from '@site-recovery/kube';
import { CLAIM_LEASE } from '@site-recovery/manifests';
import { CliError } from '../cli/errors.ts';
import type { Session } from '../connect.ts';
import { usersOf, type CredentialOptions } from './store.ts';

/** With a mistyped context, revoking would cut some other zone, or this zone's other site, off from its cluster. */
export async function requireRightCluster(
  manager: Session,
  { client }: Session,
  options: CredentialOptions,
): Promise<void> {
  const next = 'Nothing was changed. Check -n, --secret, and the workload kubeconfig and context.';
  const holder = (await client.get(leases, CLAIM_LEASE))?.spec?.holderIdentity;
  if (holder && parseKey(holder).namespace !== manager.namespace) {
    throw new CliError(`${client.server} belongs to ProtectionZone ${holder}`, next);
  }
  const uid = (await client.get(namespaces, { name: 'kube-system' }))?.metadata.uid;
  for (const { zone, cluster } of await usersOf(manager, options)) {
    const registered = zone.status?.clusters?.find(({ clusterID }) => clusterID === cluster.clusterID)?.uid;
    if (registered && registered !== uid) {
      throw new CliError(`${client.server} is not ${cluster.name}, whose credential that Secret holds`, next);
    }
  }
}
