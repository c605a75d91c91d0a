// The labels and annotations of a VM's namespace and claims, which users select and schedule by.
import { ANNOTATIONS, isCopy, sharedDigests } from '@site-recovery/api';
import { ignoreAlreadyExists, namespaces, persistentVolumeClaims, type KubeObject } from '@site-recovery/kube';
import { PRIMARY_NETWORK_LABEL, type Portability } from '@site-recovery/kubevirt';
import { disownFields } from '../../sites/field-ownership.ts';
import type { Catalog, Catalogs } from '../catalog.ts';
import { dataClaimsOn } from '../claims/claims.ts';
import { claimNamed, portabilityIn, vmNameOf, type Facts } from '../facts.ts';
import { keepMetadataShared, metadataOfCopy } from './shared-metadata.ts';

/** The note of what it shares is all that marks a namespace as our copy. */
const isOurs = (namespace: KubeObject | undefined): boolean =>
  namespace?.metadata.annotations?.[ANNOTATIONS.sharedMetadata] !== undefined;

export async function provideNamespace(facts: Facts, catalogs: Catalogs): Promise<void> {
  const [here, there] = [catalogs[facts.active.site], catalogs[facts.replica.site]];
  const name = vmNameOf(facts.request).namespace;
  if (await there.site.client.get(namespaces, { name })) return;
  const twin = await here.find(here.namespaces, { name });
  const { labels, annotations } = metadataOfCopy(twin?.metadata ?? {}, portabilityIn(facts));
  const metadata = { name, labels, annotations: { [sharedDigests.key]: sharedDigests.write({}), ...annotations } };
  const created = await there.site.client.create(namespaces, { metadata }).catch(ignoreAlreadyExists);
  if (created) await disownFields(there.site.client, namespaces, created);
}

async function shareNamespace(name: string, catalogs: Catalogs, travels: Portability): Promise<void> {
  const twins = Object.values(catalogs).flatMap((catalog) => {
    const object = catalog.namespaces.get(name);
    return object && !object.metadata.deletionTimestamp ? [{ catalog, client: catalog.site.client, object }] : [];
  });
  const [original, copy] = [twins.find(({ object }) => !isOurs(object)), twins.find(({ object }) => isOurs(object))];
  if (!original || !copy) return;
  const isInUse = copy.catalog.site.vms.hasAny('activeIn', name);
  await keepMetadataShared(
    namespaces,
    { original, copy },
    isInUse,
    (key) => key !== PRIMARY_NETWORK_LABEL && travels(key),
  );
}

export async function shareSurroundings(facts: Facts, catalogs: Catalogs): Promise<void> {
  const { active, replica, request } = facts;
  const travels = portabilityIn(facts);
  await shareNamespace(vmNameOf(request).namespace, catalogs, travels);
  for (const claim of dataClaimsOn(active)) {
    const twin = claimNamed(replica, claim.metadata.name);
    // A provisioner takes some annotations for orders, such as to clone another volume.
    if (!twin?.spec?.volumeName || !claim.spec?.volumeName || isCopy(twin) === isCopy(claim)) continue;
    const here = { client: catalogs[active.site].site.client, object: claim };
    const there = { client: catalogs[replica.site].site.client, object: twin };
    const twins = isCopy(twin) ? { original: here, copy: there } : { original: there, copy: here };
    await keepMetadataShared(persistentVolumeClaims, twins, isCopy(claim), travels);
  }
}

/** A namespace that we made becomes the user's own when the last protected VM in it is unprotected there. */
export async function handOverNamespace(name: string, catalog: Catalog): Promise<void> {
  if (!isOurs(catalog.namespaces.get(name)) || catalog.site.vms.hasAny('namespace', name)) return;
  await catalog.site.client.patch(
    namespaces,
    { name },
    { metadata: { annotations: { [ANNOTATIONS.sharedMetadata]: null } } },
  );
}
