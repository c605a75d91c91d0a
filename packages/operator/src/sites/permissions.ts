import { SYSTEM_NAMESPACE } from '@site-recovery/api';
import {
  clusterRoleBindings,
  clusterRoles,
  isForbidden,
  roleBindings,
  roles,
  serviceAccounts,
  type KubeClient,
  type KubeObject,
  type Resource,
} from '@site-recovery/kube';
import { PRODUCT_SELECTOR, SITE_ACCOUNTS, siteGaps } from '@site-recovery/manifests';

const RBAC_KINDS: Resource<KubeObject>[] = [serviceAccounts, clusterRoles, clusterRoleBindings, roles, roleBindings];

/** Grants that are not ours can change unseen. */
const TRUST_A_PASS_MS = 10 * 60_000;
const TRUST_A_FAILURE_MS = 30_000;
/** The authorizer learns of a changed role a moment after we do, so a verdict on a fresh change is soon repeated. */
const TRUST_AFTER_A_CHANGE_MS = 2000;

/** Asks a workload cluster what our accounts may do. That is hundreds of reviews, so it asks when their RBAC changes. */
export class PermissionCheck {
  private last?: { versions: string; goodUntil: number; gaps: string[] };

  constructor(private readonly client: KubeClient) {}

  /** What is missing, a sentence for each account. */
  async gaps(): Promise<string[]> {
    const installed = await this.installed();
    const versions = installed.map(({ metadata }) => metadata.resourceVersion).join();
    const { last } = this;
    if (last?.versions === versions && Date.now() < last.goodUntil) return last.gaps;
    const gaps = await this.review(installed);
    const settledTrustMs = gaps.length > 0 ? TRUST_A_FAILURE_MS : TRUST_A_PASS_MS;
    const isSettled = last ? last.versions === versions : gaps.length === 0;
    this.last = { versions, gaps, goodUntil: Date.now() + (isSettled ? settledTrustMs : TRUST_AFTER_A_CHANGE_MS) };
    return gaps;
  }

  private async installed(): Promise<KubeObject[]> {
    const options = { namespace: SYSTEM_NAMESPACE, labelSelector: PRODUCT_SELECTOR, metadataOnly: true };
    const lists = RBAC_KINDS.map((kind) =>
      this.client.list(kind, options).catch((error: unknown) => {
        if (isForbidden(error)) return [];
        throw error;
      }),
    );
    return (await Promise.all(lists)).flat();
  }

  private async review(installed: KubeObject[]): Promise<string[]> {
    const gaps = await siteGaps(this.client);
    if (gaps.length > 0) return gaps;
    // A review passes on the bindings alone.
    const present = installed.filter(({ kind }) => kind === 'ServiceAccount').map(({ metadata }) => metadata.name);
    return SITE_ACCOUNTS.filter(({ name }) => !present.includes(name)).map(
      ({ name }) => `ServiceAccount ${name} is missing`,
    );
  }
}
