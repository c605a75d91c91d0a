// Where a VM may start, and when it may start or migrate.
import type { DrbdResource } from '@site-recovery/api';
import type { Pod } from '@site-recovery/kube';
import { isTiedToHolders, MIGRATION_LABEL, requireNeighbour, untieFromHolders } from '@site-recovery/kubevirt';
import { forbidden, type FieldError } from '@site-recovery/rules';
import { awaitsConversion } from '../placement/frontends.ts';
import { BESIDE_AN_AGENT } from '../placement/holder.ts';

/** Undefined if the pod stays tied to the holders: while the copy is changing nodes, a new run follows it. */
export function loosened(pod: Pod, resource: DrbdResource | undefined): Pod | undefined {
  const { placement, mobility, replica } = resource?.status ?? {};
  const isTarget = pod.metadata.labels?.[MIGRATION_LABEL] !== undefined;
  const isSteady = placement && !placement.releaseRequested && replica?.writable;
  if (!pod.spec || !isTiedToHolders(pod.spec) || !mobility || !(isTarget || isSteady)) return undefined;
  const spec = structuredClone(pod.spec);
  untieFromHolders(spec);
  requireNeighbour(spec, BESIDE_AN_AGENT);
  const { nodeAffinity } = spec.affinity ?? {};
  const preference = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [placement?.node ?? ''] }] };
  const preferences = [
    ...(nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? []),
    { weight: 100, preference },
  ];
  if (placement)
    spec.affinity = {
      ...spec.affinity,
      nodeAffinity: { ...nodeAffinity, preferredDuringSchedulingIgnoredDuringExecution: preferences },
    };
  return { ...pod, spec };
}

const notYet = (detail: string): FieldError[] => [
  forbidden('metadata.name', `${detail}; KubeVirt tries again by itself`),
];

const stillOpen = (node: string): FieldError[] =>
  notYet(`the agent on node ${node} has yet to close the VM's disks (if that node is off, taint it out-of-service)`);

/** A new run could open a device that is about to be taken away, or get a blank claim for its TPM state. */
export function newRunErrors(resource: DrbdResource | undefined): FieldError[] {
  const { visits, isConverting } = resource?.status ?? {};
  if (visits?.[0]) return stillOpen(visits[0].node);
  return resource && (isConverting || awaitsConversion(resource))
    ? notYet("the VM's frontends are being made anew")
    : [];
}

export function migrationErrors(resource: DrbdResource | undefined): FieldError[] {
  const { visits = [], mobility, placement } = resource?.status ?? {};
  if (resource && mobility !== 'Migratable')
    return [
      forbidden(
        'metadata.name',
        'this VM cannot migrate; the LiveMigratable condition of its ProtectionRequest says why',
      ),
    ];
  if (placement?.successor) return notYet(`the VM's copy is still following it to node ${placement.successor}`);
  const last = visits.find(({ hasEnded }) => hasEnded) ?? (visits.length > 1 ? visits[0] : undefined);
  return last ? stillOpen(last.node) : [];
}
