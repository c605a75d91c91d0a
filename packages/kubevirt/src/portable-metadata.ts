// Which of an object's labels and annotations its copy on the other site has too.
import { ANNOTATIONS, LABELS } from '@site-recovery/api';
import { PERSISTENT_STATE_LABEL } from './disks.ts';
import { MARK_FIELDS, type Marks } from './marks.ts';
import type { VirtualMachine } from './types.ts';

export type Portability = (key: string) => boolean;

/** A pattern that ends in a slash or a dot stands for every key that starts with it. */
const anyOf =
  (...patterns: string[]): Portability =>
  (key) =>
    patterns.some((pattern) => (/[./]$/.test(pattern) ? key.startsWith(pattern) : key === pattern));

const ARGO_PREFIX = 'argocd.argoproj.io/';

/** A GitOps tool would prune a copy that carried its tracking marks. */
const isTrackingMark = anyOf(
  ARGO_PREFIX,
  'kustomize.toolkit.fluxcd.io/',
  'helm.toolkit.fluxcd.io/',
  'meta.helm.sh/',
  'apps.open-cluster-management.io/',
  'applyset.kubernetes.io/',
  'kubectl.kubernetes.io/last-applied-configuration',
);

/** Argo CD can track by this label. To everyone else it is one to select by. */
const INSTANCE_LABEL = 'app.kubernetes.io/instance';

const isFactOfOneCluster = anyOf(
  LABELS.copy,
  LABELS.dependency,
  LABELS.keptReplica,
  ANNOTATIONS.redundant,
  ANNOTATIONS.sharedMetadata,
  'kubevirt.io/latest-observed-api-version',
  'kubevirt.io/storage-observed-api-version',
  'kubemacpool.io/',
  // Of a ServiceAccount
  'openshift.io/internal-registry-pull-secret-ref',
  // Of a claim
  'pv.kubernetes.io/',
  'volume.kubernetes.io/',
  'volume.beta.kubernetes.io/',
  'cdi.kubevirt.io/',
  'k8s.io/',
  'volumehealth.storage.kubernetes.io/',
  'reclaimspace.csiaddons.openshift.io/cronjob',
  'kubevirt.io/created-by',
  PERSISTENT_STATE_LABEL,
  // Of a namespace
  'kubernetes.io/metadata.name',
  'openshift.io/sa.scc.',
  'security.openshift.io/MinimallySufficientPodSecurityStandard',
  'olm.operatorgroup.',
  'k8s.ovn.org/routing-external-gws',
  'k8s.ovn.org/external-gw-pod-ips',
);

const isPortable: Portability = (key) => !isTrackingMark(key) && !isFactOfOneCluster(key);
const isPortableUnderArgo: Portability = (key) => key !== INSTANCE_LABEL && isPortable(key);

export const isArgoManager = (manager: string): boolean => manager.startsWith('argocd');

function isTrackedByArgo(vm: VirtualMachine | undefined): boolean {
  const {
    labels,
    annotations,
    managedFields = [],
  }: Marks & { managedFields?: { manager?: string }[] } = vm?.metadata ?? {};
  return (
    Object.keys({ ...labels, ...annotations }).some((key) => key.startsWith(ARGO_PREFIX)) ||
    managedFields.some(({ manager = '' }) => isArgoManager(manager))
  );
}

/** For a VM's twins and all that is copied with them. */
export const portabilityOf = (...twins: (VirtualMachine | undefined)[]): Portability =>
  twins.some(isTrackedByArgo) ? isPortableUnderArgo : isPortable;

/** The labels and annotations for a copy: the source's portable ones, and the copy's own local ones. */
export function portableMetadata(source: Marks, existingCopy?: Marks, travels = isPortableUnderArgo): Marks {
  const result: Marks = {};
  for (const field of MARK_FIELDS) {
    const entries = [
      ...Object.entries(source[field] ?? {}).filter(([key]) => travels(key)),
      ...Object.entries(existingCopy?.[field] ?? {}).filter(([key]) => !travels(key)),
    ];
    result[field] = entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
  return result;
}
