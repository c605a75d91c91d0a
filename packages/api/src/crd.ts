import type { AnyKind } from './kind.ts';
import { LABELS, PRODUCT } from './names.ts';

export interface JsonSchema {
  type?: string;
  description?: string;
  default?: unknown;
  enum?: string[];
  required?: string[];
  properties?: Record<string, JsonSchema>;
  items?: JsonSchema;
  [keyword: string]: unknown;
}

export interface CustomResourceDefinition {
  apiVersion: string;
  kind: string;
  metadata: { name: string; labels: Record<string, string> };
  spec: Record<string, unknown>;
}

/** The schema of a whole object, as plain JSON. */
export function objectSchemaOf({ description, spec, status }: AnyKind): JsonSchema {
  const properties = { apiVersion: { type: 'string' }, kind: { type: 'string' }, metadata: { type: 'object' } };
  const schema = { type: 'object', description, required: ['spec'], properties: { ...properties, spec, status } };
  return JSON.parse(JSON.stringify(schema)) as JsonSchema;
}

export function crdOf(definition: AnyKind): CustomResourceDefinition {
  const { group, version, kind, plural, shortNames, columns } = definition;
  const age = { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date', wide: false };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, labels: { [LABELS.partOf]: PRODUCT } },
    spec: {
      group,
      scope: 'Namespaced',
      names: {
        kind,
        listKind: `${kind}List`,
        plural,
        singular: kind.toLowerCase(),
        categories: [PRODUCT],
        ...(shortNames.length > 0 && { shortNames }),
      },
      versions: [
        {
          name: version,
          served: true,
          storage: true,
          subresources: { status: {} },
          additionalPrinterColumns: [...columns, age].map(({ wide, type = 'string', ...column }) => ({
            ...column,
            type,
            ...(wide && { priority: 1 }),
          })),
          schema: { openAPIV3Schema: objectSchemaOf(definition) },
        },
      ],
    },
  };
}
