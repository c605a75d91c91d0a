import type { V1ObjectMeta } from '@kubernetes/client-node';

/** Addresses a kind. The core group is ''. `type` is never set: it only carries the object's type. */
export interface Resource<T = KubeObject> {
  readonly group: string;
  readonly version: string;
  readonly kind: string;
  readonly plural: string;
  readonly namespaced: boolean;
  readonly type?: T;
}

type WireKey<K> = K extends `_${infer Name}` ? Name : K;

/** A client-node model as it travels in JSON: times are strings, and `_from` is `from`. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [K in keyof T as WireKey<K>]: Wire<T[K]> }
      : T;

export type ObjectMeta = Wire<V1ObjectMeta> & { name: string };

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta;
}

/** An object that came from the API server. */
export type Stored<T> = T & {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta & { uid: string; resourceVersion: string; creationTimestamp: string };
};

type WithDates<T> = T extends string
  ? string extends T
    ? T | Date
    : T
  : T extends object
    ? { [K in keyof T]: WithDates<T[K]> }
    : T;

/** An object to be written. The client fills in apiVersion and kind. */
export type Draft<T> =
  | T
  | (WithDates<Omit<T, 'apiVersion' | 'kind' | 'metadata'>> & {
      apiVersion?: string;
      kind?: string;
      metadata?: Partial<WithDates<ObjectMeta>>;
    });

/** A JSON merge patch: any subset of the fields, with null to remove one. */
export type MergePatch = object;

export type JsonPatch = readonly {
  op: 'add' | 'remove' | 'replace' | 'test' | 'move' | 'copy';
  path: string;
  from?: string;
  value?: unknown;
}[];

/** Names an object. Any object's `metadata` will do. */
export interface ObjectName {
  name: string;
  namespace?: string;
}

export function apiVersionOf({ group, version }: Resource<unknown>): string {
  return group ? `${group}/${version}` : version;
}

/** The key of caches and queues: `namespace/name`, or `name` for a cluster-scoped object. */
export function keyOf(target: ObjectName | { metadata: ObjectName }): string {
  const { name, namespace } = 'metadata' in target ? target.metadata : target;
  return namespace ? `${namespace}/${name}` : name;
}

export function parseKey(key: string): ObjectName {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}

/** Formats a time for a Lease, which insists on six fractional digits. */
export function microTime(time = new Date()): string {
  return time.toISOString().replace('Z', '000Z');
}

/** Formats a time as the API server stores it, in whole seconds. */
export function timestamp(time = new Date()): string {
  return `${time.toISOString().slice(0, 19)}Z`;
}
