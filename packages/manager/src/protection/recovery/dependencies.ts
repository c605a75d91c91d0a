// Puts back the Secrets and the like that a recovery point has for a VM.
import { ANNOTATIONS, LABELS, vmKey } from '@site-recovery/api';
import type { PointRecovery } from '@site-recovery/arbitration';
import { ignoreAlreadyExists, isInvalid, keyOf, mergePatchBetween, type Resource } from '@site-recovery/kube';
import { dependenciesOf, virtualMachines, type DependencyKind } from '@site-recovery/kubevirt';
import { someOf } from '@site-recovery/rules';
import { isToken, type SavedObject } from '../../capture/definition.ts';
import { entryOf } from '../../points/entries.ts';
import { DEPENDENCY_RESOURCES } from '../../sites/dependency-resources.ts';
import { disownFields } from '../../sites/field-ownership.ts';
import type { Site } from '../../sites/site.ts';
import type { Warn } from '../claims/keep.ts';

const dataOf = ({ data, binaryData }: SavedObject): object => ({ data, binaryData });

const resourceOf = ({ kind }: SavedObject): Resource<SavedObject> => DEPENDENCY_RESOURCES[kind as DependencyKind];

async function create({ client }: Site, object: SavedObject): Promise<void> {
  const created = await client.create(resourceOf(object), object).catch(ignoreAlreadyExists);
  if (created) await disownFields(client, resourceOf(object), created);
}

async function usersOutside(site: Site, point: string, { kind, metadata }: SavedObject): Promise<string[]> {
  const vms = await site.client.list(virtualMachines, { namespace: metadata.namespace });
  return vms
    .filter((vm) => !entryOf(site, point, vm.metadata))
    .filter((vm) => dependenciesOf(vm).some((used) => used.kind === kind && used.name === metadata.name))
    .map((vm) => vmKey(vm.metadata));
}

async function replaceData(site: Site, existing: SavedObject, wanted: SavedObject, changes: object): Promise<void> {
  const [{ client }, resource] = [site, resourceOf(wanted)];
  const annotations = { [ANNOTATIONS.recoveredBy]: wanted.metadata.annotations?.[ANNOTATIONS.recoveredBy] };
  try {
    await disownFields(
      client,
      resource,
      await client.patch(resource, wanted.metadata, { ...changes, metadata: { annotations } }),
    );
  } catch (error) {
    // It is immutable.
    if (!isInvalid(error)) throw error;
    await client.delete(resource, wanted.metadata, { preconditions: { uid: existing.metadata.uid } });
    await create(site, wanted);
  }
}

export async function restoreDependency(
  site: Site,
  saved: SavedObject,
  { id, point }: PointRecovery,
  warn: Warn,
): Promise<void> {
  const { kind, metadata } = saved;
  const wanted = {
    ...saved,
    metadata: { ...metadata, annotations: { ...metadata.annotations, [ANNOTATIONS.recoveredBy]: id } },
  };
  const existing = await site.client.get(resourceOf(saved), metadata);
  if (!existing) return create(site, wanted);
  const hasOwnData = (kind === 'Secret' && !isToken(saved)) || kind === 'ConfigMap';
  const changes = hasOwnData && mergePatchBetween(dataOf(existing), dataOf(saved));
  if (!changes) return;
  const subject = `${kind} ${keyOf(saved)} on ${site.name}`;
  const others = await usersOutside(site, point, saved);
  if (others.length > 0)
    return warn(
      'DependencyNotRestored',
      `${subject} differs from that in ${point}, and is left as it is for ${someOf(others)}.`,
    );
  const name = `${metadata.name.slice(0, 230).replace(/[.-]$/, '')}-before-${id}`;
  await create(site, {
    ...existing,
    kind,
    metadata: { namespace: metadata.namespace, name, labels: { [LABELS.keptReplica]: 'true' } },
  });
  await replaceData(site, existing, wanted, changes);
  warn('DependencyRestored', `${subject} is back as it was in ${point}. What it held is kept as ${name}.`);
}
