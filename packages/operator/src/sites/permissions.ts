import { serviceAccountUser, SYSTEM_NAMESPACE } from '@site-recovery/api';
import {
  clusterRoleBindings,
  clusterRoles,
  isForbidden,
  roleBindings,
  roles,
  selfSubjectAccessReviews,
  serviceAccounts,
  subjectAccessReviews,
  type KubeClient,
  type KubeObject,
  type Resource,
} from '@site-recovery/kube';
import {
  describePermissions,
  permissionsOf,
  PRODUCT_SELECTOR,
  SITE_ACCOUNTS,
  zoneCredentialAccount,
  type Account,
  type Permission,
} from '@site-recovery/manifests';

const RBAC_KINDS: Resource<KubeObject>[] = [serviceAccounts, clusterRoles, clusterRoleBindings, roles, roleBindings];
const PROGRAM_ACCOUNTS = SITE_ACCOUNTS.filter((account) => account !== zoneCredentialAccount);
const PROGRAM_GROUPS = ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${SYSTEM_NAMESPACE}`];

/** Grants that are not ours can change unseen. */
const TRUST_A_PASS_MS = 10 * 60_000;
const TRUST_A_FAILURE_MS = 30_000;
/** The authorizer learns of a changed role a moment after we do, so a verdict on a fresh change is soon repeated. */
const TRUST_AFTER_A_CHANGE_MS = 2000;
/** The reviews queue for a few connections, and each one's deadline includes the wait. */
const REVIEWS = { timeoutMs: 60_000 };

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
    const own = await this.denied(zoneCredentialAccount);
    // Asking about the other accounts takes a permission too.
    if (own.length > 0) return [`the credential cannot ${describePermissions(own)}`];
    const gaps = PROGRAM_ACCOUNTS.map(async (account) => {
      const exists = installed.some(
        ({ kind, metadata }) => kind === 'ServiceAccount' && metadata.name === account.name,
      );
      if (!exists) return [`ServiceAccount ${account.name} is missing`];
      const denied = await this.denied(account);
      return denied.length > 0 ? [`ServiceAccount ${account.name} cannot ${describePermissions(denied)}`] : [];
    });
    return (await Promise.all(gaps)).flat();
  }

  private async denied(account: Account): Promise<Permission[]> {
    const subject = { user: serviceAccountUser(SYSTEM_NAMESPACE, account.name), groups: PROGRAM_GROUPS };
    const permissions = permissionsOf(account);
    const reviews = await Promise.all(
      permissions.map((resourceAttributes) =>
        account === zoneCredentialAccount
          ? this.client.create(selfSubjectAccessReviews, { spec: { resourceAttributes } }, REVIEWS)
          : this.client.create(subjectAccessReviews, { spec: { resourceAttributes, ...subject } }, REVIEWS),
      ),
    );
    return permissions.filter((_, index) => !reviews[index]?.status?.allowed);
  }
}
