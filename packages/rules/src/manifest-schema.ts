// A kind's schema as it applies to a file. A CRD's applies later, once nulls are dropped and webhooks have set defaults.
import { objectSchemaOf, type AnyKind, type JsonSchema } from '@site-recovery/api';

const text = { type: 'string' };
const textMap = { type: 'object', additionalProperties: text };
const listOf = (items: JsonSchema): JsonSchema => ({ type: 'array', items });

const METADATA: JsonSchema = {
  type: 'object',
  properties: {
    name: text,
    generateName: text,
    namespace: text,
    labels: textMap,
    annotations: textMap,
    finalizers: listOf(text),
    ownerReferences: listOf({ type: 'object' }),
    managedFields: listOf({ type: 'object' }),
    uid: text,
    selfLink: text,
    resourceVersion: text,
    generation: { type: 'integer' },
    creationTimestamp: text,
    deletionTimestamp: text,
    deletionGracePeriodSeconds: { type: 'integer' },
  },
};

const SET_BY_WEBHOOK = ['storageBackendMode'];

export const isRequiredOfUsers = (parent: JsonSchema, field: string): boolean =>
  (parent.required?.includes(field) ?? false) && !SET_BY_WEBHOOK.includes(field);

function forFiles(schema: JsonSchema, mayBeNull: boolean): Record<string, unknown> {
  const { type, anyOf, format, properties, required, items, additionalProperties, enum: values, ...rest } = schema;
  const types = [...(anyOf ? ['integer', 'string'] : [type]), ...(mayBeNull ? ['null'] : [])];
  const fields = Object.entries(properties ?? {}).map(
    ([name, field]) => [name, forFiles(field, !isRequiredOfUsers(schema, name))] as const,
  );
  return {
    type: types.length > 1 ? types : type,
    ...Object.fromEntries(Object.entries(rest).filter(([keyword]) => !keyword.startsWith('x-kubernetes-'))),
    ...(format === 'date-time' && { format }),
    ...(values && { enum: mayBeNull ? [...values, null] : values }),
    ...(items && { items: forFiles(items, false) }),
    ...(required && { required: required.filter((name) => isRequiredOfUsers(schema, name)) }),
    ...(properties && { properties: Object.fromEntries(fields), additionalProperties: false }),
    ...(additionalProperties !== undefined && {
      additionalProperties: forFiles(additionalProperties as JsonSchema, true),
    }),
  };
}

/** Plain JSON Schema that refuses unknown fields, as kubectl does. */
export function manifestSchemaOf(kind: AnyKind): Record<string, unknown> {
  const schema = objectSchemaOf(kind);
  const properties = {
    ...schema.properties,
    apiVersion: { type: 'string', enum: [`${kind.group}/${kind.version}`] },
    kind: { type: 'string', enum: [kind.kind] },
    metadata: METADATA,
  };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: kind.kind,
    ...forFiles({ ...schema, properties, required: ['apiVersion', 'kind', 'metadata', 'spec'] }, false),
  };
}
