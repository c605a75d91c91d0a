import { drbdResources, FINALIZERS, LABELS, type Placement } from '@site-recovery/api';
import {
  addFinalizer,
  nodes,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  removeFinalizer,
  type KubeClient,
  type KubeObject,
  type Pod,
  type Resource,
} from '@site-recovery/kube';
import type { Step } from './decide.ts';
import { isFenced, type Facts } from './facts.ts';
import { releaseClaim, releaseVolume, retain } from './reclaim-policy.ts';

async function place(client: KubeClient, facts: Facts, placement: Placement | undefined): Promise<void> {
  const { resource } = facts;
  const backings = (of: Placement | undefined): string[] => of?.volumes.map(({ backingVolume }) => backingVolume) ?? [];
  const [before, after] = [backings(resource.status?.placement), backings(placement)];
  for (const name of after.filter((volume) => !before.includes(volume))) await retain(client, name);
  const dropped = placement ? before.filter((volume) => !after.includes(volume)) : [];
  for (const name of dropped) await releaseVolume(client, resource, name);
  await client.updateStatus(drbdResources, resource, { ...resource.status, placement });
}

/** A second's grace keeps the pod, and so its volumes, until kubelet is done. A fenced node's kubelet never will be. */
async function dismiss(client: KubeClient, { metadata, spec }: Pod): Promise<void> {
  const isAnswered = spec?.nodeName !== undefined && !isFenced(await client.get(nodes, { name: spec.nodeName }));
  await client.delete(pods, metadata, { preconditions: { uid: metadata.uid }, gracePeriodSeconds: isAnswered ? 1 : 0 });
}

/** KubeVirt starts the VM anew. A late cache must never end one that runs, so the placement is read afresh. */
async function endMisplaced(client: KubeClient, { resource }: Facts, misplaced: Pod[]): Promise<void> {
  const latest = await client.get(drbdResources, resource.metadata);
  if (latest?.status?.placement?.id !== resource.status?.placement?.id) return;
  for (const { metadata } of misplaced) await client.delete(pods, metadata, { preconditions: { uid: metadata.uid } });
}

export async function perform(client: KubeClient, facts: Facts, step: Step): Promise<void> {
  const { resource } = facts;
  const remove = (kind: Resource<unknown>, { metadata }: KubeObject): Promise<boolean> =>
    client.delete(kind, metadata, { preconditions: { uid: metadata.uid, resourceVersion: metadata.resourceVersion } });
  switch (step.do) {
    case 'addFinalizer':
      await addFinalizer(client, drbdResources, resource, FINALIZERS.placement);
      return;
    case 'removeFinalizer':
      for (const { backingClaim } of resource.spec.volumes) await releaseClaim(client, resource, backingClaim);
      return removeFinalizer(client, drbdResources, resource, FINALIZERS.placement);
    case 'place':
      return place(client, facts, step.placement);
    case 'labelNode':
      await client.patch(drbdResources, resource.metadata, {
        // Nobody applies this object, and once its managedFields are cleared the API server no longer tracks them.
        metadata: { labels: { [LABELS.node]: step.value ?? null }, managedFields: [{}] },
      });
      return;
    case 'create':
      for (const volume of step.objects.volumes ?? []) await client.create(persistentVolumes, volume);
      for (const claim of step.objects.claims ?? []) await client.create(persistentVolumeClaims, claim);
      for (const pod of step.objects.pods ?? []) await client.create(pods, pod);
      return;
    case 'update':
      for (const { metadata, spec } of step.objects.volumes ?? []) {
        await client.patch(persistentVolumes, metadata, { spec: { capacity: spec?.capacity } });
      }
      for (const { metadata } of step.objects.claims ?? []) {
        await client.patch(persistentVolumeClaims, metadata, { metadata: { labels: metadata.labels } });
      }
      return;
    case 'remove':
      for (const pod of step.objects.pods ?? []) await dismiss(client, pod);
      for (const claim of step.objects.claims ?? []) await remove(persistentVolumeClaims, claim);
      for (const volume of step.objects.volumes ?? []) await remove(persistentVolumes, volume);
      return;
    case 'endMisplaced':
      return endMisplaced(client, facts, step.pods);
    case 'wait':
    case 'nothing':
  }
}
