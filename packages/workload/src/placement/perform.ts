import { drbdResources, FINALIZERS, type Placement } from '@site-recovery/api';
import {
  addFinalizer,
  ignoreNotFound,
  nodes,
  objectPath,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  removeFinalizer,
  type KubeClient,
  type KubeObject,
  type Pod,
  type Resource,
} from '@site-recovery/kube';
import { isFenced, type Facts } from './facts.ts';
import { releaseClaim, releaseVolume, retain } from './reclaim-policy.ts';
import type { Step } from './step.ts';

async function place(client: KubeClient, facts: Facts, placement: Placement | undefined): Promise<void> {
  const { resource } = facts;
  const backings = (of: Placement | undefined): string[] => of?.volumes.map(({ backingVolume }) => backingVolume) ?? [];
  const [before, after] = [backings(resource.status?.placement), backings(placement)];
  for (const name of after.filter((volume) => !before.includes(volume))) await retain(client, name);
  const dropped = placement ? before.filter((volume) => !after.includes(volume)) : [];
  for (const name of dropped) await releaseVolume(client, resource, name);
  // A first placement has no frontends yet to make anew.
  const mobility =
    resource.status?.mobility ??
    (resource.status?.replica || facts.frontendVolumes.length > 0 ? undefined : resource.spec.mobility);
  await client.updateStatus(drbdResources, resource, { ...resource.status, placement, mobility });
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

async function evict(client: KubeClient, { metadata: { namespace, name, uid } }: Pod): Promise<void> {
  const body = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  };
  await client.request('POST', `${objectPath(pods, { namespace, name })}/eviction`, { body }).catch(ignoreNotFound);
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
    case 'note':
      await client.updateStatus(drbdResources, resource, { ...resource.status, ...step.status });
      return;
    case 'share':
      for (const { metadata, spec } of step.volumes) {
        // A CSI driver is told only the first.
        const accessModes = ['ReadWriteMany', ...(spec?.accessModes ?? [])];
        await client.patch(persistentVolumes, metadata, { spec: { accessModes } });
      }
      return;
    case 'announceGrowth': {
      const status = { capacity: { storage: step.storage } };
      await client.patch(persistentVolumeClaims, step.claim.metadata, { status }, { subresource: 'status' });
      return;
    }
    case 'evict':
      for (const pod of step.pods) await evict(client, pod);
      return;
    case 'label':
      await client.patch(drbdResources, resource.metadata, {
        // Nobody applies this object, and once its managedFields are cleared the API server no longer tracks them.
        metadata: {
          labels: Object.fromEntries(Object.entries(step.labels).map(([key, value]) => [key, value ?? null])),
          managedFields: [{}],
        },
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
