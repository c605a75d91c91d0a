// Tells a write of the user's whole manifest from an edit of the VM as it is stored. A value that protection has set
// looks the same in both, and only in the first does it mean that the user wants it.
import { ANNOTATIONS, LABELS } from '@site-recovery/api';
import { claimOf, volumesOf } from './disks.ts';
import type { Original } from './original.ts';
import type { VirtualMachine } from './types.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const VOLUMES = ['spec', 'template', 'spec', 'volumes'];

/** Whether the manifest has the field at this path. */
export type Declaration = (...path: string[]) => boolean;

const valueAt = (root: unknown, path: string[]): unknown =>
  path.reduce((value, key) => (value as Record<string, unknown> | null | undefined)?.[key], root);

const has =
  (root: unknown, prefix = ''): Declaration =>
  (...path) =>
    (valueAt(
      root,
      path.map((key) => prefix + key),
    ) ?? null) !== null;

function appliedByClient(incoming: VirtualMachine): Declaration | undefined {
  const claimsOf = (vm: VirtualMachine): string =>
    JSON.stringify(volumesOf(vm).map((volume) => [volume.name, claimOf(volume)]));
  try {
    const manifest = JSON.parse(incoming.metadata.annotations?.[LAST_APPLIED] ?? '') as VirtualMachine;
    return claimsOf(manifest) === claimsOf(incoming) ? has(manifest) : undefined;
  } catch {
    return undefined;
  }
}

/** The API server has already made this write's manager the owner of what it changes, and it changes the volumes. */
function appliedByServer({ metadata }: VirtualMachine): Declaration | undefined {
  const { managedFields = [] } = metadata as { managedFields?: { operation?: string; fieldsV1?: object }[] };
  const applies = managedFields.filter(({ operation }) => operation === 'Apply');
  return applies.map(({ fieldsV1 }) => has(fieldsV1, 'f:')).find((declares) => declares(...VOLUMES));
}

/** Undefined for an edit. */
export function declarationOf(incoming: VirtualMachine, original: Original): Declaration | undefined {
  if (
    incoming.metadata.annotations?.[ANNOTATIONS.original] === undefined &&
    !incoming.spec.template.metadata?.labels?.[LABELS.protected]
  )
    return has(incoming);
  const namesPlainClaims = volumesOf(incoming).some((volume) =>
    original.volumes.some((plain) => plain.name === volume.name && claimOf(plain) === claimOf(volume)),
  );
  return namesPlainClaims ? (appliedByServer(incoming) ?? appliedByClient(incoming)) : undefined;
}
