// Builders for schemas that are structural, as a CRD needs, and that always carry a description for `oc explain`.
import {
  Type,
  type ArrayOptions,
  type IntegerOptions,
  type ObjectOptions,
  type SchemaOptions,
  type Static,
  type StringOptions,
  type TArray,
  type TBoolean,
  type TInteger,
  type TObject,
  type TOptional,
  type TProperties,
  type TSchema,
  type TString,
  type TUnsafe,
} from '@sinclair/typebox';

export type { Static } from '@sinclair/typebox';

export const optional = <T extends TSchema>(schema: T): TOptional<T> => Type.Optional(schema) as TOptional<T>;

export const text = (description: string, options?: StringOptions): TString => Type.String({ description, ...options });

export const timestamp = (description: string): TString => text(description, { format: 'date-time' });

export const integer = (description: string, options?: IntegerOptions): TInteger =>
  Type.Integer({ description, format: 'int64', ...options });

export const flag = (description: string, options?: SchemaOptions): TBoolean =>
  Type.Boolean({ description, ...options });

export const oneOf = <const T extends string>(
  description: string,
  values: readonly T[],
  options?: { default: T },
): TUnsafe<T> => Type.Unsafe<T>({ description, type: 'string', enum: values, ...options });

export const object = <T extends TProperties>(
  description: string,
  properties: T,
  options?: ObjectOptions,
): TObject<T> => Type.Object(properties, { description, ...options });

export const list = <T extends TSchema>(description: string, items: T, options?: ArrayOptions): TArray<T> =>
  Type.Array(items, { description, ...options });

export const textMap = (description: string): TUnsafe<Record<string, string>> =>
  Type.Unsafe({ description, type: 'object', additionalProperties: { type: 'string' } });

export const mapOf = <T extends TSchema>(description: string, values: T): TUnsafe<Record<string, Static<T>>> =>
  Type.Unsafe({ description, type: 'object', additionalProperties: values });

export const quantity = (description: string, options?: { default: string }): TUnsafe<string | number> =>
  Type.Unsafe({
    description,
    anyOf: [{ type: 'integer' }, { type: 'string' }],
    'x-kubernetes-int-or-string': true,
    ...options,
  });

/** An object of another API, stored as it is given. */
export const foreign = <T>(description: string): TUnsafe<T> =>
  Type.Unsafe<T>({ description, type: 'object', 'x-kubernetes-preserve-unknown-fields': true });
