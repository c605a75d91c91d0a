import type { Static, TObject } from '@sinclair/typebox';
import { API_GROUP, API_VERSION } from './names.ts';

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

export interface NamespacedObject<Spec, Status> {
  apiVersion?: string;
  kind?: string;
  metadata: ObjectMeta & { namespace: string };
  spec: Spec;
  status?: Status;
}

/** Addresses a kind on an API server. `type` is never set: it only carries the objects' type. */
export interface Resource<T> {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  readonly type?: T;
}

export interface Column {
  name: string;
  jsonPath: string;
  type?: 'string' | 'integer' | 'boolean' | 'date';
  /** Shown only with `-o wide`. */
  wide?: boolean;
}

export interface KindDefinition<Spec extends TObject = TObject, Status extends TObject = TObject> {
  kind: string;
  plural: string;
  shortNames: string[];
  description: string;
  servedOn: 'manager' | 'workload';
  spec: Spec;
  status: Status;
  columns: Column[];
}

export type Kind<Spec extends TObject, Status extends TObject> = KindDefinition<Spec, Status> &
  Resource<NamespacedObject<Static<Spec>, Static<Status>>>;

export type AnyKind = KindDefinition & Resource<unknown>;

export type ObjectOf<R extends Resource<unknown>> = NonNullable<R['type']>;

export function defineKind<Spec extends TObject, Status extends TObject>(
  definition: KindDefinition<Spec, Status>,
): Kind<Spec, Status> {
  return { ...definition, group: API_GROUP, version: API_VERSION, namespaced: true };
}

export const phaseColumn: Column = { name: 'Phase', jsonPath: '.status.phase' };

export const reasonColumn = (conditionType: string): Column => ({
  name: 'Reason',
  jsonPath: `.status.conditions[?(@.type=="${conditionType}")].reason`,
});
