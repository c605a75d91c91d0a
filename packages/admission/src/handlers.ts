import type { KubeObject } from '@site-recovery/kube';

export type Operation = 'CREATE' | 'UPDATE' | 'DELETE' | 'CONNECT';

export interface UserInfo {
  username: string;
  uid?: string;
  groups: string[];
  extra?: Record<string, string[]>;
}

export interface AdmissionRequest<T = KubeObject> {
  operation: Operation;
  /** Undefined on DELETE. */
  object: T | undefined;
  /** Undefined on CREATE. */
  oldObject: T | undefined;
  userInfo: UserInfo;
  dryRun: boolean;
  /** The object's kind, such as `VirtualMachine`. */
  kind: string;
  /** These three are '' where they do not apply. So is `name` under generateName and deletecollection. */
  namespace: string;
  name: string;
  subResource: string;
}

export interface FieldError {
  /** A path such as `spec.virtualMachine.name`, or '' for the object as a whole. */
  field: string;
  /** A Kubernetes cause type, such as `FieldValueInvalid` or `FieldValueForbidden`. */
  reason: string;
  /** Already rendered, such as `Invalid value: "A": not supported yet`. */
  detail: string;
}

/** Any error denies the request. Warnings are shown either way. */
export interface Verdict {
  errors?: readonly FieldError[];
  warnings?: readonly string[];
}

export type Validate<T> = (request: AdmissionRequest<T>) => Verdict | Promise<Verdict>;

/** Returns the object as it should be stored, or undefined to leave it. `object` is a copy, and may be changed in place. */
export type Mutate<T> = (request: AdmissionRequest<T> & { object: T }) => T | undefined | Promise<T | undefined>;

export type Handler = { validate: Validate<object> } | { mutate: Mutate<object> };

/** Handlers by URL path. */
export type Handlers = Readonly<Record<string, Handler>>;

export function validator<T = KubeObject>(validate: Validate<T>): Handler {
  return { validate: validate as Validate<unknown> };
}

export function mutator<T = KubeObject>(mutate: Mutate<T>): Handler {
  return { mutate: mutate as unknown as Mutate<object> };
}
