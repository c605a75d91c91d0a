import { API_GROUP, COMPONENTS, LABELS, PRODUCT, type ObjectMeta, type Resource } from '@site-recovery/api';

/** An object as it is sent to an API server. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export type Component = keyof typeof COMPONENTS;

/** On what belongs to one zone on the TSR-Manager cluster. The value is the zone's namespace. */
export const ZONE_LABEL = `${API_GROUP}/zone-namespace`;

export const PRODUCT_LABELS = { [LABELS.partOf]: PRODUCT };
export const PRODUCT_SELECTOR = `${LABELS.partOf}=${PRODUCT}`;

export const labelsOf = (component: Component): Record<string, string> => ({
  ...PRODUCT_LABELS,
  [LABELS.component]: COMPONENTS[component],
});

export const selectorOf = (component: Component): string =>
  `${PRODUCT_SELECTOR},${LABELS.component}=${COMPONENTS[component]}`;

/** The name of a program's Deployment or DaemonSet. */
export const programName = (component: Component): string => `${PRODUCT}-${component}`;

/** Addresses the kind of one of this package's manifests, all of which have regular plurals. */
export function resourceOf<T extends Manifest>({ apiVersion, kind, metadata }: T): Resource<T> {
  const [version = '', group = ''] = apiVersion.split('/').reverse();
  const plural = `${kind.toLowerCase().replace(/y$/, 'ie')}s`;
  return { group, version, kind, plural, namespaced: metadata.namespace !== undefined };
}
