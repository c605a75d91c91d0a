import {
  mergePatchBetween,
  type DeleteOptions,
  type Draft,
  type Impersonation,
  type KubeClient,
  type ObjectName,
  type Resource,
  type Stored,
} from '@site-recovery/kube';

export const KUBEVIRT_NAMESPACE = 'kubevirt';

export type AccountName = 'kubevirt-apiserver' | 'kubevirt-controller' | 'kubevirt-handler';

/** Writes under the name of one of KubeVirt's ServiceAccounts, which is how admission tells its programs apart. */
export class Account {
  private readonly as: { impersonate: Impersonation };

  constructor(
    private readonly client: KubeClient,
    name: AccountName,
  ) {
    const user = `system:serviceaccount:${KUBEVIRT_NAMESPACE}:${name}`;
    this.as = { impersonate: { user, groups: ['system:masters'] } };
  }

  create<T>(resource: Resource<T>, object: NoInfer<Draft<T>>): Promise<Stored<T>> {
    return this.client.create(resource, object, this.as);
  }

  patch<T>(resource: Resource<T>, target: ObjectName, patch: object, subresource?: 'status'): Promise<Stored<T>> {
    return this.client.patch(resource, target, patch, { ...this.as, subresource });
  }

  /** Writes the top-level fields in `changes`, if they differ. A stale `object` gives a conflict. */
  async update<T>(
    resource: Resource<T>,
    object: NoInfer<Stored<T>>,
    changes: NoInfer<Partial<Stored<T>>>,
    subresource?: 'status',
  ): Promise<Stored<T>> {
    const patch = mergePatchBetween(object, { ...object, ...changes });
    if (!patch) return object;
    const metadata = { ...(patch.metadata as object | undefined), resourceVersion: object.metadata.resourceVersion };
    return this.patch(resource, object.metadata, { ...patch, metadata }, subresource);
  }

  async delete(
    resource: Resource<unknown>,
    { metadata }: { metadata: ObjectName & { uid: string } },
    options?: DeleteOptions,
  ): Promise<void> {
    await this.client.delete(resource, metadata, { ...this.as, ...options, preconditions: { uid: metadata.uid } });
  }
}

export function withFinalizer<M extends { finalizers?: string[] }>(metadata: M, finalizer: string, wanted: boolean): M {
  const { finalizers = [] } = metadata;
  if (finalizers.includes(finalizer) === wanted) return metadata;
  return { ...metadata, finalizers: wanted ? [...finalizers, finalizer] : finalizers.filter((f) => f !== finalizer) };
}
