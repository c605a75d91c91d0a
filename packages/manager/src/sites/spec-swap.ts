import { drbdResources, type DrbdResource } from '@site-recovery/api';
import { ApiError, isInvalid, jsonEqual, type JsonPatch } from '@site-recovery/kube';
import type { Site } from './site.ts';

type Spec = DrbdResource['spec'];

/**
 * Sets or removes fields of a DRBDResource's spec, and conflicts if the spec has changed since it was read. It tests
 * the generation and not the resourceVersion, so that the agent's reports never get in its way.
 */
export async function swapSpecFields({ client }: Site, resource: DrbdResource, fields: Partial<Spec>): Promise<void> {
  const { metadata, spec } = resource;
  const changes = Object.entries(fields)
    .filter(([field, value]) => !jsonEqual(spec[field as keyof Spec], value))
    .map(([field, value]) => ({ op: value === undefined ? 'remove' : 'add', path: `/spec/${field}`, value }) as const);
  if (changes.length === 0) return;
  const patch: JsonPatch = [
    { op: 'test', path: '/metadata/uid', value: metadata.uid },
    { op: 'test', path: '/metadata/generation', value: metadata.generation },
    ...changes,
  ];
  try {
    await client.jsonPatch(drbdResources, metadata, patch);
  } catch (error) {
    // A failed test is answered like a failed validation, but names no field.
    if (!isInvalid(error) || (error as ApiError).status.details?.causes?.length) throw error;
    throw new ApiError(409, { reason: 'Conflict', message: `DRBDResource ${metadata.name} has changed` });
  }
}
