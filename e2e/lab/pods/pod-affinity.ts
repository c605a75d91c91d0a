// Required affinity and anti-affinity between pods. A term's namespaceSelector counts as selecting every namespace.
import type { Affinity, Node, Pod } from '@site-recovery/kube';
import { meets } from './node-fit.ts';

type Rules = Affinity['podAntiAffinity'];
type Term = NonNullable<NonNullable<Rules>['requiredDuringSchedulingIgnoredDuringExecution']>[number];

export interface Placed {
  pod: Pod;
  node: Node;
}

const required = (rules: Rules): Term[] => rules?.requiredDuringSchedulingIgnoredDuringExecution ?? [];

export const aversionsOf = ({ spec }: Pod): Term[] => required(spec?.affinity?.podAntiAffinity);
export const attractionsOf = ({ spec }: Pod): Term[] => required(spec?.affinity?.podAffinity);

function selects(owner: Pod, { labelSelector, namespaces, namespaceSelector }: Term, { metadata }: Pod): boolean {
  const { labels = {}, namespace = '' } = metadata;
  const isInScope = namespaceSelector ?? (namespaces ?? [owner.metadata.namespace]).includes(namespace);
  if (!labelSelector || !isInScope) return false;
  const { matchLabels = {}, matchExpressions = [] } = labelSelector;
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every((requirement) => meets(labels[requirement.key], requirement))
  );
}

function areTogether({ topologyKey }: Term, one: Node, other: Node): boolean {
  const domain = one.metadata.labels?.[topologyKey];
  return domain !== undefined && domain === other.metadata.labels?.[topologyKey];
}

/** Why the pod cannot join the others on this node, or undefined if it can. */
export function neighbourMisfit(pod: Pod, node: Node, others: readonly Placed[]): string | undefined {
  const clash = others.find((other) => {
    const repels = (owner: Pod, target: Pod): boolean =>
      aversionsOf(owner).some((term) => selects(owner, term, target) && areTogether(term, node, other.node));
    return repels(pod, other.pod) || repels(other.pod, pod);
  });
  if (clash) return `breaks the pod anti-affinity with ${clash.pod.metadata.name}`;
  const isContent = attractionsOf(pod).every((term) => {
    const peers = others.filter((other) => selects(pod, term, other.pod));
    // The first of a group that is drawn to itself may go anywhere.
    return peers.length > 0 ? peers.some((peer) => areTogether(term, node, peer.node)) : selects(pod, term, pod);
  });
  return isContent ? undefined : 'does not match the pod affinity';
}
