// A frontend can be opened on any node, but only with an agent's help. So a VM is tied to its holders by default, and
// restarts beside them while Site Recovery is down. A guard loosens the tie in each new launcher pod.
import type { V1Affinity, V1NodeAffinity, V1NodeSelectorRequirement, V1PodAffinityTerm } from '@kubernetes/client-node';
import { COMPONENTS, LABELS, vmId, type VmReference } from '@site-recovery/api';

interface Scheduled {
  affinity?: V1Affinity;
}

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const PREFERRED = 'preferredDuringSchedulingIgnoredDuringExecution';

export const besideHolders = (vm: VmReference): V1PodAffinityTerm => ({
  labelSelector: { matchLabels: { [LABELS.protected]: vmId(vm), [LABELS.component]: COMPONENTS.holder } },
  topologyKey: 'kubernetes.io/hostname',
});

const isTie = ({ labelSelector }: V1PodAffinityTerm): boolean =>
  labelSelector?.matchLabels?.[LABELS.component] === COMPONENTS.holder && LABELS.protected in labelSelector.matchLabels;

export const isTiedToHolders = ({ affinity }: Scheduled): boolean =>
  affinity?.podAffinity?.[REQUIRED]?.some(isTie) ?? false;

export function untieFromHolders(spec: Scheduled): void {
  if (!isTiedToHolders(spec)) return;
  const { podAffinity: { [REQUIRED]: terms = [], ...preferences } = {}, ...others } = spec.affinity ?? {};
  const kept = terms.filter((term) => !isTie(term));
  const podAffinity = { ...preferences, ...(kept.length > 0 && { [REQUIRED]: kept }) };
  spec.affinity = Object.keys(podAffinity).length > 0 ? { ...others, podAffinity } : others;
  if (Object.keys(spec.affinity).length === 0) delete spec.affinity;
}

export function requireNeighbour(spec: Scheduled, term: V1PodAffinityTerm): void {
  const { podAffinity } = spec.affinity ?? {};
  spec.affinity = {
    ...spec.affinity,
    podAffinity: { ...podAffinity, [REQUIRED]: [...(podAffinity?.[REQUIRED] ?? []), term] },
  };
}

const byName = (operator: 'In' | 'NotIn', node: string): V1NodeSelectorRequirement => ({
  key: 'metadata.name',
  operator,
  values: [node],
});

export const onlyOn = (node: string): V1NodeAffinity => ({
  [REQUIRED]: { nodeSelectorTerms: [{ matchFields: [byName('In', node)] }] },
});

export function preferNode(spec: Scheduled, node: string): void {
  const { nodeAffinity } = spec.affinity ?? {};
  const preferences = [
    ...(nodeAffinity?.[PREFERRED] ?? []),
    { weight: 100, preference: { matchFields: [byName('In', node)] } },
  ];
  spec.affinity = { ...spec.affinity, nodeAffinity: { ...nodeAffinity, [PREFERRED]: preferences } };
}

export function avoidNodes(spec: Scheduled, nodes: string[]): void {
  if (nodes.length === 0) return;
  const { nodeAffinity } = spec.affinity ?? {};
  const nodeSelectorTerms = (nodeAffinity?.[REQUIRED]?.nodeSelectorTerms ?? [{}]).map((term) => ({
    ...term,
    matchFields: [...(term.matchFields ?? []), ...nodes.map((node) => byName('NotIn', node))],
  }));
  spec.affinity = { ...spec.affinity, nodeAffinity: { ...nodeAffinity, [REQUIRED]: { nodeSelectorTerms } } };
}
