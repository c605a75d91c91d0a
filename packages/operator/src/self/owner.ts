import { bySeniority, SERVICE_ACCOUNTS, type OwnerReference } from '@site-recovery/api';
import { clusterRoles, ownerReference } from '@site-recovery/kube';
import type { OperatorContext } from '../context.ts';

/**
 * The operator's own ClusterRole, which owns the webhook registrations so that an uninstall removes them.
 * OLM names it anew for each version, so it is found through its binding, and the newest counts.
 */
export async function installationOwner({ program, bindings }: OperatorContext): Promise<OwnerReference> {
  const account = `${program.namespace}/${SERVICE_ACCOUNTS.operator}`;
  const bound = bindings.byIndex('account', account).map(({ roleRef }) => program.client.get(clusterRoles, roleRef));
  const newest = (await Promise.all(bound))
    .filter((role) => role !== undefined)
    .filter(({ rules }) => rules?.some(({ resources }) => resources?.includes('protectionzones/status')))
    .sort(bySeniority)
    .at(-1);
  if (!newest) throw new Error(`the operator's ClusterRole is not bound to ServiceAccount ${account}: reinstall it`);
  return ownerReference(clusterRoles, newest);
}

export const ownedBy = <T extends { metadata: object }>(owner: OwnerReference | undefined, object: T): T =>
  owner ? { ...object, metadata: { ...object.metadata, ownerReferences: [owner] } } : object;
