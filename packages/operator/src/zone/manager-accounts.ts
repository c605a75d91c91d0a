// When the manager's account changes, its old pod serves admission and arbitrates until the new one has taken over.
import { pods, roleBindings, type Deployment } from '@site-recovery/kube';
import { managerAccount, managerAccountName, selectorOf } from '@site-recovery/manifests';
import type { OperatorContext } from '../context.ts';

/** Until then, an earlier ReplicaSet may still replace a pod that it lost. */
const isRolledOutAs = (account: string, { metadata, spec, status }: Deployment): boolean =>
  spec?.template.spec?.serviceAccountName === account &&
  status?.observedGeneration === metadata.generation &&
  status?.replicas === status?.updatedReplicas;

/** The earlier accounts that must keep the manager's Role. It never names one that does not have it already. */
export async function outgoingAccounts(
  { program: { client }, settings, managers }: OperatorContext,
  namespace: string,
): Promise<string[]> {
  const account = managerAccountName(settings);
  const binding = await client.get(roleBindings, { namespace, name: managerAccount.name });
  const earlier = (binding?.subjects ?? [])
    .filter((subject) => subject.kind === 'ServiceAccount' && subject.namespace === namespace)
    .map(({ name }) => name)
    .filter((name) => name !== account);
  if (earlier.length === 0) return [];
  const deployments = managers.list().filter(({ metadata }) => metadata.namespace === namespace);
  if (!deployments.every((deployment) => isRolledOutAs(account, deployment))) return earlier;
  // A pod that is being deleted counts: it answers while it drains, and then gives up its Lease.
  const running = (await client.list(pods, { namespace, labelSelector: selectorOf('manager') })).filter(
    ({ status }) => status?.phase !== 'Succeeded' && status?.phase !== 'Failed',
  );
  return earlier.filter((name) => running.some(({ spec }) => spec?.serviceAccountName === name));
}
