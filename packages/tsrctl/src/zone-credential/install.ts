import { LABELS, PRODUCT } from '@site-recovery/api';
import type { KubeClient } from '@site-recovery/kube';
import { resourceOf, siteInstall, type Manifest } from '@site-recovery/manifests';

async function refuseIfForeign(client: KubeClient, object: Manifest): Promise<void> {
  const live = await client.get(resourceOf(object), object.metadata);
  if (!live || live.metadata.labels?.[LABELS.partOf] === PRODUCT) return;
  throw new Error(
    `${object.kind} ${object.metadata.name} exists on ${client.server}, and Site Recovery did not create it. ` +
      `Nothing was changed. Delete it, or label it ${LABELS.partOf}=${PRODUCT} to have it replaced`,
  );
}

/** Installs the namespace, accounts and permissions on a workload cluster, or brings them up to date. */
export async function installAccounts(client: KubeClient): Promise<void> {
  const objects = siteInstall();
  // The namespace only gains labels, and may well have been made beforehand to hold a pull Secret.
  await Promise.all(objects.filter(({ kind }) => kind !== 'Namespace').map((each) => refuseIfForeign(client, each)));
  for (const object of objects) await client.apply(resourceOf(object), object);
  console.log(`Installed Site Recovery's accounts on ${client.server}`);
}
