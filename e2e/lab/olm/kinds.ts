import type { KubeObject, Resource } from '@site-recovery/kube';

const GROUP = 'operators.coreos.com';

type Phased = KubeObject & { status?: { phase?: string } };

const olmKind = (kind: string, version: string, namespaced = true): Resource<Phased> => ({
  group: GROUP,
  version,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced,
});

export const catalogSources = olmKind('CatalogSource', 'v1alpha1');
export const subscriptions = olmKind('Subscription', 'v1alpha1');
export const clusterServiceVersions = olmKind('ClusterServiceVersion', 'v1alpha1');
export const olmConfigs = olmKind('OLMConfig', 'v1', false);

/** All that OLM needs. */
export const OLM_KINDS = [
  catalogSources,
  subscriptions,
  clusterServiceVersions,
  olmConfigs,
  olmKind('InstallPlan', 'v1alpha1'),
  olmKind('OperatorGroup', 'v1'),
  olmKind('OperatorCondition', 'v2'),
  olmKind('Operator', 'v1', false),
];
