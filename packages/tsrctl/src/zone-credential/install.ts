import { API_GROUP, LABELS, PRODUCT, SYSTEM_NAMESPACE } from '@site-recovery/api';
import { ignoreAlreadyExists, namespaces, type KubeClient } from '@site-recovery/kube';
import { resourceOf, siteInstall, type Manifest } from '@site-recovery/manifests';
import { CliError } from '../cli/errors.ts';
import type { Output } from '../cli/output.ts';

/** On the system namespace, unless it was there before: only then may an uninstall delete it. */
export const CREATED_BY_TSRCTL = `${API_GROUP}/created-by-tsrctl`;

async function refuseIfForeign(client: KubeClient, object: Manifest): Promise<void> {
  const live = await client.get(resourceOf(object), object.metadata);
  if (!live || live.metadata.labels?.[LABELS.partOf] === PRODUCT) return;
  throw new CliError(
    `${object.kind} ${object.metadata.name} exists on ${client.server}, and Site Recovery did not create it`,
    `Nothing was changed. Delete it, or label it ${LABELS.partOf}=${PRODUCT} to have it replaced.`,
  );
}

/** Installs the namespace, accounts and permissions on a workload cluster, or brings them up to date. */
export async function installAccounts(client: KubeClient, output: Output): Promise<void> {
  const objects = siteInstall();
  // The namespace only gains labels, and may well have been made beforehand to hold a pull Secret.
  await Promise.all(objects.filter(({ kind }) => kind !== 'Namespace').map((each) => refuseIfForeign(client, each)));
  const metadata = { name: SYSTEM_NAMESPACE, annotations: { [CREATED_BY_TSRCTL]: 'true' } };
  await client.create(namespaces, { metadata }).catch(ignoreAlreadyExists);
  for (const object of objects) await client.apply(resourceOf(object), object);
  output.say(`Installed Site Recovery's accounts on ${client.server}`);
}
