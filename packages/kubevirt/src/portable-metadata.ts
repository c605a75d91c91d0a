import { LABELS, type ObjectMeta } from '@site-recovery/api';

type Marks = Pick<ObjectMeta, 'labels' | 'annotations'>;

// A GitOps tool would prune a copy that carried its tracking marks, and the rest are facts about one cluster.
const SITE_LOCAL_PREFIXES = [
  'argocd.argoproj.io/',
  'app.kubernetes.io/instance',
  'app.kubernetes.io/managed-by',
  'kustomize.toolkit.fluxcd.io/',
  'helm.toolkit.fluxcd.io/',
  'meta.helm.sh/',
  'apps.open-cluster-management.io/',
  'kubectl.kubernetes.io/last-applied-configuration',
  'applyset.kubernetes.io/',
  'kubevirt.io/latest-observed-api-version',
  'kubevirt.io/storage-observed-api-version',
  'kubemacpool.io/',
  'openshift.io/internal-registry-pull-secret-ref',
  LABELS.copy,
  LABELS.dependency,
];

const isSiteLocal = ([key]: [string, string]): boolean => SITE_LOCAL_PREFIXES.some((prefix) => key.startsWith(prefix));

/** The labels and annotations for a copy on the other site: the source's portable ones, and the copy's own local ones. */
export function portableMetadata(source: Marks, existingCopy?: Marks): Marks {
  const result: Marks = {};
  for (const field of ['labels', 'annotations'] as const) {
    const entries = [
      ...Object.entries(source[field] ?? {}).filter((entry) => !isSiteLocal(entry)),
      ...Object.entries(existingCopy?.[field] ?? {}).filter(isSiteLocal),
    ];
    result[field] = entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }
  return result;
}
