import {
  drbdResources,
  FINALIZERS,
  LABELS,
  PRODUCT,
  vmId,
  type DrbdResource,
  type ProtectionRequest,
} from '@site-recovery/api';
import type { Site } from '../sites/site.ts';
import { vmNameOf } from './facts.ts';
import type { ResourceSpec } from './plan.ts';
import { specChanges } from './resource-spec.ts';

export async function writeResource(
  { client }: Site,
  request: ProtectionRequest,
  spec: ResourceSpec,
  existing: DrbdResource | undefined,
): Promise<void> {
  const name = vmNameOf(request);
  if (!existing) {
    const labels = { [LABELS.partOf]: PRODUCT, [LABELS.protected]: vmId(name) };
    await client.create(drbdResources, { metadata: { ...name, labels, finalizers: [FINALIZERS.placement] }, spec });
    return;
  }
  const changes = specChanges(existing.spec, spec);
  if (!changes) return;
  const { resourceVersion } = existing.metadata;
  await client.patch(drbdResources, name, { metadata: { resourceVersion }, spec: changes });
}
