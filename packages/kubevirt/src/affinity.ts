// A frontend can be opened on any node, but only with an agent's help. So a VM is tied to its holders by default, and
// restarts beside them while Site Recovery is down. A guard loosens the tie in each new launcher pod.
import type { V1Affinity, V1PodAffinityTerm } from '@kubernetes/client-node';
import { COMPONENTS, LABELS, vmId, type VmReference } from '@site-recovery/api';

interface Scheduled {
  affinity?: V1Affinity;
}

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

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
