// The scheduler's filters and preferences. It knows nothing of resources.
import type { Affinity, Node, PersistentVolume, PodSpec, Toleration } from '@site-recovery/kube';

export type Constraints = Pick<PodSpec, 'nodeSelector' | 'affinity' | 'tolerations'>;

type NodeSelector = NonNullable<
  NonNullable<Affinity['nodeAffinity']>['requiredDuringSchedulingIgnoredDuringExecution']
>;
type Term = NodeSelector['nodeSelectorTerms'][number];
type Requirement = NonNullable<Term['matchExpressions']>[number];
type Taint = { key: string; value?: string; effect: string };

const CORDON: Taint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

export function meets(value: string | undefined, { operator, values = [] }: Requirement): boolean {
  if (operator === 'DoesNotExist') return value === undefined;
  if (value === undefined) return operator === 'NotIn';
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  return operator === 'Exists' || values.includes(value) === (operator === 'In');
}

const matchesTerm = ({ metadata }: Node, { matchExpressions = [], matchFields = [] }: Term): boolean =>
  matchExpressions.length + matchFields.length > 0 &&
  matchExpressions.every((requirement) => meets(metadata.labels?.[requirement.key], requirement)) &&
  matchFields.every((requirement) => meets(metadata.name, requirement));

const matches = (node: Node, selector: NodeSelector | undefined): boolean =>
  !selector || selector.nodeSelectorTerms.some((term) => matchesTerm(node, term));

const tolerates = ({ key, operator, value = '', effect }: Toleration, taint: Taint): boolean =>
  (!effect || effect === taint.effect) &&
  (!key || key === taint.key) &&
  (operator === 'Exists' || value === (taint.value ?? ''));

/** Why the node cannot take the pod, or undefined if it can. */
export function misfit(node: Node, wishes: Constraints, volumes: readonly PersistentVolume[]): string | undefined {
  const { nodeSelector = {}, affinity, tolerations = [] } = wishes;
  const taints = [...(node.spec?.unschedulable ? [CORDON] : []), ...(node.spec?.taints ?? [])];
  const barring = taints.find(
    (taint) => taint.effect !== 'PreferNoSchedule' && !tolerations.some((each) => tolerates(each, taint)),
  );
  if (barring) return barring === CORDON ? 'is cordoned' : `has the taint ${barring.key}`;
  const isSelected =
    Object.entries(nodeSelector).every(([key, value]) => node.metadata.labels?.[key] === value) &&
    matches(node, affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution);
  if (!isSelected) return 'does not match the node selector or affinity';
  const distant = volumes.find(({ spec }) => !matches(node, spec?.nodeAffinity?.required));
  return distant && `cannot reach the volume ${distant.metadata.name}`;
}

export const preference = (node: Node, { affinity }: Constraints): number =>
  (affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [])
    .filter((wish) => matchesTerm(node, wish.preference))
    .reduce((sum, { weight }) => sum + weight, 0);
