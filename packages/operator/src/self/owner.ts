import { bySeniority, SERVICE_ACCOUNTS, type OwnerReference } from '@site-recovery/api';
import { clusterRoles, ownerReference, type ClusterRole, type Stored } from '@site-recovery/kube';
import type { OperatorContext } from '../context.ts';

/** OLM makes a role for each version, so an upgrade has two for a while. They are found through their bindings. */
async function boundRoles({ program, bindings }: OperatorContext): Promise<Stored<ClusterRole>[]> {
  const account = `${program.namespace}/${SERVICE_ACCOUNTS.operator}`;
  const names = new Set(bindings.byIndex('account', account).map(({ roleRef }) => roleRef.name));
  const roles = (await Promise.all([...names].map((name) => program.client.get(clusterRoles, { name }))))
    .filter((role) => role !== undefined)
    .filter(({ rules }) => rules?.some(({ resources }) => resources?.includes('protectionzones/status')));
  if (roles.length > 0) return roles.sort(bySeniority);
  throw new Error(`the operator's ClusterRole is not bound to ServiceAccount ${account}: reinstall it`);
}

// Only one of an object's owners may be its controller.
const asOwner = (role: ClusterRole): OwnerReference => ({
  ...ownerReference(clusterRoles, role),
  controller: undefined,
});

/**
 * The operator's ClusterRoles own its Service and the webhook registrations. The garbage collector removes those with
 * the last role, and so on an uninstall, but not when an upgrade is completed or given up.
 */
export const installationOwners = async (context: OperatorContext): Promise<OwnerReference[]> =>
  (await boundRoles(context)).map(asOwner);

/** The role that came with this pod's version. OLM tells the pod its CSV's name, and labels the role with it. */
export async function ownRole(context: OperatorContext): Promise<OwnerReference> {
  const csv = process.env.OPERATOR_CONDITION_NAME;
  const role = (await boundRoles(context)).findLast(({ metadata }) => !csv || metadata.labels?.['olm.owner'] === csv);
  if (!role) throw new Error(`OLM has not bound the ClusterRole of ${csv} yet. If that lasts, see its InstallPlan`);
  return asOwner(role);
}

export const ownedBy = <T extends { metadata: object }>(ownerReferences: OwnerReference[], object: T): T => ({
  ...object,
  metadata: { ...object.metadata, ownerReferences },
});
