import {
  drbdResources,
  FINALIZERS,
  LABELS,
  PRODUCT,
  vmId,
  type DrbdResource,
  type ProtectionRequest,
} from '@site-recovery/api';
import type { Site } from '../../sites/site.ts';
import { swapSpecFields } from '../../sites/spec-swap.ts';
import { vmNameOf } from '../facts.ts';
import type { ResourceSpec } from '../plan.ts';

export async function writeResource(
  site: Site,
  request: ProtectionRequest,
  spec: ResourceSpec,
  existing: DrbdResource | undefined,
): Promise<void> {
  const name = vmNameOf(request);
  if (!existing) {
    const labels = { [LABELS.partOf]: PRODUCT, [LABELS.protected]: vmId(name) };
    await site.client.create(drbdResources, {
      metadata: { ...name, labels, finalizers: [FINALIZERS.placement] },
      spec,
    });
    return;
  }
  await swapSpecFields(site, existing, spec);
}

export const deleteResource = ({ client }: Site, { metadata }: DrbdResource): Promise<boolean> =>
  client.delete(drbdResources, metadata, { preconditions: { uid: metadata.uid } });
