import { kindsServedOn, objectSchemaOf, type AnyKind, type JsonSchema } from '@site-recovery/api';

const FORM = 'urn:alm:descriptor:com.tectonic.ui';

// How the console draws a field, where its schema does not say enough.
const WIDGETS: Record<string, string> = {
  'spec.clusters[0].kubeconfigSecretRef.name': 'urn:alm:descriptor:io.kubernetes:Secret',
  'spec.acceptDataLoss': `${FORM}:booleanSwitch`,
  'spec.expectedEpoch': `${FORM}:advanced`,
  'spec.resolveDivergence': `${FORM}:advanced`,
  'status.phase': 'urn:alm:descriptor:io.kubernetes.phase',
  'status.conditions': 'urn:alm:descriptor:io.kubernetes.conditions',
};

/** `sourceCluster` becomes `Source Cluster`, and `RPOEvent` becomes `RPO Event`. */
const titleOf = (name: string): string =>
  name.replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, ' ').replace(/^./, (first) => first.toUpperCase());

/** One for every top-level field, and for the nested ones that have a widget. */
function descriptorsOf(root: string, { properties = {} }: JsonSchema, parent = ''): object[] {
  return Object.entries(properties).flatMap(([name, schema]) => {
    const path = parent + name;
    const widget = WIDGETS[`${root}.${path}`];
    const own = {
      path,
      displayName: titleOf(name),
      description: schema.description,
      'x-descriptors': widget && [widget],
    };
    const nested = descriptorsOf(root, schema.items ?? schema, schema.items ? `${path}[0].` : `${path}.`);
    return widget || !parent ? [own, ...nested] : nested;
  });
}

export const crdNameOf = ({ plural, group }: AnyKind): string => `${plural}.${group}`;

/** DRBDResource is left out: the operator installs it on the workload clusters. */
export const ownedCrds = (): object[] =>
  kindsServedOn('manager').map((definition) => {
    const { kind, version, description } = definition;
    const { spec = {}, status = {} } = objectSchemaOf(definition).properties ?? {};
    return {
      name: crdNameOf(definition),
      version,
      kind,
      displayName: titleOf(kind),
      description,
      specDescriptors: descriptorsOf('spec', spec),
      statusDescriptors: descriptorsOf('status', status),
    };
  });
