import {
  keyOf,
  objectPath,
  persistentVolumeClaims,
  pods,
  type PersistentVolume,
  type PersistentVolumeClaim,
  type Pod,
  type ReconcileResult,
} from '@site-recovery/kube';
import type { ClusterView } from '../cluster-view.ts';
import { STORAGE_DRIVER } from '../options.ts';
import { misfit, preference } from './node-fit.ts';
import { attractionsOf, aversionsOf, neighbourMisfit, type Placed } from './pod-affinity.ts';
import { isFinished } from './pod-status.ts';

export const SELECTED_NODE = 'volume.kubernetes.io/selected-node';

export type Verdict = { node: string } | { unschedulable: string } | { provisioning: true };

export const claimsOf = ({ spec }: Pod): string[] =>
  (spec?.volumes ?? []).flatMap(({ persistentVolumeClaim: source }) => (source ? [source.claimName] : []));

export function boundVolume(view: ClusterView, claim: PersistentVolumeClaim | undefined): PersistentVolume | undefined {
  return claim?.status?.phase === 'Bound' ? view.volumes.get(claim.spec?.volumeName ?? '') : undefined;
}

export const waitsForConsumer = (view: ClusterView, { spec }: PersistentVolumeClaim): boolean =>
  !spec?.volumeName && view.classes.get(spec?.storageClassName ?? '')?.volumeBindingMode === 'WaitForFirstConsumer';

const isAboutToBind = (view: ClusterView, { spec }: PersistentVolumeClaim): boolean =>
  view.classes.get(spec?.storageClassName ?? '')?.provisioner === STORAGE_DRIVER;

/** Chooses nodes for pods, in turn among those that fit equally well. */
export class Scheduler {
  private turn = 0;
  /** By UID, the nodes of pods whose binding the cache has yet to show. */
  private readonly assumed = new Map<string, string>();

  constructor(private readonly view: ClusterView) {
    const controller = view.controller('scheduler', (key) => this.schedule(key));
    controller.watch(view.pods, (pod) => (pod.spec?.nodeName ? undefined : keyOf(pod)));
    view.pods.addIndex('waitingForClaim', (pod) =>
      pod.spec?.nodeName ? undefined : claimsOf(pod).map((name) => keyOf({ ...pod.metadata, name })),
    );
    view.pods.addIndex('averse', (pod) => (aversionsOf(pod).length > 0 ? 'true' : undefined));
    view.pods.addIndex('label', ({ metadata }) => Object.entries(metadata.labels ?? {}).map((pair) => pair.join('=')));
    view.pods.onChange((pod, old) => old && (!pod || pod.spec?.nodeName) && this.assumed.delete(old.metadata.uid));
    controller.watch(view.claims, (claim) => view.pods.byIndex('waitingForClaim', keyOf(claim)).map(keyOf));
    controller.watch(view.nodes, () => view.pods.byIndex('waitingForNode', 'true').map(keyOf));
  }

  /** A claim that waits for its first consumer is told of the node, and has to be bound before the node is final. */
  async choose(pod: Pod): Promise<Verdict> {
    const { view } = this;
    const { namespace, uid } = pod.metadata;
    const wishes = pod.spec ?? {};
    const volumes: PersistentVolume[] = [];
    const unbound: PersistentVolumeClaim[] = [];
    for (const name of claimsOf(pod)) {
      const claim = view.claims.get({ namespace, name });
      if (!claim) return { unschedulable: `persistentvolumeclaim "${name}" not found` };
      if (claim.metadata.deletionTimestamp)
        return { unschedulable: `persistentvolumeclaim "${name}" is being deleted` };
      const volume = boundVolume(view, claim);
      if (volume) volumes.push(volume);
      else if (claim.metadata.annotations?.[SELECTED_NODE] || waitsForConsumer(view, claim)) unbound.push(claim);
      else if (isAboutToBind(view, claim)) return { provisioning: true };
      else return { unschedulable: `persistentvolumeclaim "${name}" is not bound` };
    }
    if (unbound.some(({ metadata }) => metadata.annotations?.[SELECTED_NODE])) return { provisioning: true };

    const others = this.neighboursOf(pod);
    const judged = view.nodes.list().map((node) => ({
      name: node.metadata.name,
      problem: misfit(node, wishes, volumes) ?? neighbourMisfit(pod, node, others),
      score: preference(node, wishes),
    }));
    const fitting = judged.filter(({ problem }) => !problem);
    const best = fitting.filter(({ score }) => fitting.every((other) => other.score <= score));
    const node = best[best.length > 1 ? this.turn++ % best.length : 0]?.name;
    if (!node) {
      const problems = judged.map(({ name, problem }) => `${name} ${problem}`).join(', ');
      return { unschedulable: `0/${judged.length} nodes are available: ${problems}` };
    }
    if (uid && unbound.length === 0) this.assumed.set(uid, node);
    const selection = { metadata: { annotations: { [SELECTED_NODE]: node } } };
    await Promise.all(unbound.map(({ metadata }) => view.client.patch(persistentVolumeClaims, metadata, selection)));
    return unbound.length > 0 ? { provisioning: true } : { node };
  }

  /** The pods that affinity could bear on. */
  private neighboursOf(pod: Pod): Placed[] {
    const { pods: all, nodes } = this.view;
    const selectable = [...aversionsOf(pod), ...attractionsOf(pod)].flatMap(({ labelSelector }) => {
      const byLabel = Object.entries(labelSelector?.matchLabels ?? {}).map((pair) =>
        all.byIndex('label', pair.join('=')),
      );
      return byLabel.sort((a, b) => a.length - b.length)[0] ?? all.list();
    });
    return [...new Set([...selectable, ...all.byIndex('averse', 'true')])].flatMap((other) => {
      const node = nodes.get(other.spec?.nodeName ?? this.assumed.get(other.metadata.uid) ?? '');
      return node && other.metadata.uid !== pod.metadata.uid && !isFinished(other) ? [{ pod: other, node }] : [];
    });
  }

  private async schedule(key: string): Promise<ReconcileResult> {
    const { client } = this.view;
    const pod = this.view.pods.get(key);
    if (!pod?.spec || pod.spec.nodeName || pod.metadata.deletionTimestamp) return undefined;
    const { name, uid } = pod.metadata;
    const verdict = await this.choose(pod);
    if ('node' in verdict) {
      const body = { apiVersion: 'v1', kind: 'Binding', metadata: { name, uid }, target: { name: verdict.node } };
      await client.request('POST', `${objectPath(pods, pod.metadata)}/binding`, { body });
      return undefined;
    }
    // The cache may have yet to see a claim that was created with the pod.
    const isNew = Date.now() - Date.parse(pod.metadata.creationTimestamp) < 2000;
    if ('unschedulable' in verdict && !isNew) {
      const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable' };
      const conditions = [{ ...condition, message: verdict.unschedulable }];
      await client.updateStatus(pods, pod, { ...pod.status, conditions });
    }
    return { requeueAfterMs: 1000 };
  }
}
