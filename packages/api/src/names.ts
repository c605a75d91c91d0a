import { hash } from 'node:crypto';
import type { VmReference } from './common.ts';

export const API_GROUP = 'siterecovery.trilio.io';
export const API_VERSION = 'v1alpha1';
export const GROUP_VERSION = `${API_GROUP}/${API_VERSION}`;

export const PRODUCT = 'site-recovery';
export const SYSTEM_NAMESPACE = 'trilio-site-recovery-system';

export const LABELS = {
  partOf: 'app.kubernetes.io/part-of',
  component: 'app.kubernetes.io/component',
  /** On a protected VM, its VMI, claims, holders and DRBDResource. The value is the VM's `vmId`. */
  protected: `${API_GROUP}/protected`,
  /** On a protected VM and its VMI: `active` where it may run, `standby` where it is held halted. */
  role: `${API_GROUP}/role`,
  /** On a DRBDResource: the `labelValue` of the node that holds this copy, so that an agent watches only its own. */
  node: `${API_GROUP}/node`,
  /** On a DRBDResource that has visits, so that every agent of the site sees it. */
  visited: `${API_GROUP}/visited`,
  /** On a Secret, ConfigMap or the like that a protected VM needs, so that edits to it are seen. */
  dependency: `${API_GROUP}/dependency`,
  /** On what was created as the other site's copy of a user's object, and so may be changed and removed. */
  copy: `${API_GROUP}/copy`,
  /** On a replica's claim that was not deleted, since it may hold writes that exist nowhere else. */
  keptReplica: `${API_GROUP}/kept-replica`,
  group: `${API_GROUP}/protection-group`,
  hooks: `${API_GROUP}/hooks`,
  /** On a Job that runs a hook, and its pod: the `labelValue` of the name of the group or plan. */
  hookJob: `${API_GROUP}/hook-job`,
  /** On everything that a drill makes on a workload cluster. The value is the TestFailover's UID. */
  drill: `${API_GROUP}/drill`,
  /** On a point's snapshots and Secrets, and on the claims that a recovery set aside: the `labelValue` of its name. */
  recoveryPoint: `${API_GROUP}/recovery-point`,
  /** On a RecoveryPoint that Site Recovery created: why. */
  pointTrigger: `${API_GROUP}/trigger`,
  /** On a point's snapshots and Secrets that have the annotation `lockedUntil`. */
  locked: `${API_GROUP}/locked`,
  /** On a claim that has been made from a point, and that no VM has yet: the recovery's ID. */
  restoredFor: `${API_GROUP}/restored-for`,
  /** On our copy of an object in a group's spec.resources. */
  applicationCopy: `${API_GROUP}/application-copy`,
  /** On a drill's copy that one of the application's NetworkPolicies selects. */
  shielded: `${API_GROUP}/shielded`,
  /** On a ProtectionRequest that a policy keeps: the `labelValue` of its name, and its UID. */
  policy: `${API_GROUP}/policy`,
  policyUid: `${API_GROUP}/policy-uid`,
  /** On a TestFailover that a schedule has created. */
  scheduled: `${API_GROUP}/scheduled`,
} as const;

/** Users set this one, on their VMs. */
export const BOOT_ORDER_LABEL = `${API_GROUP}/boot-order`;

export const ANNOTATIONS = {
  /** On a protected VM: what protection changed, as JSON, so that it can be undone. */
  original: `${API_GROUP}/original`,
  /** On a VM that is held halted: the run policy to give back, as JSON. */
  runPolicy: `${API_GROUP}/run-policy`,
  /** On a VM under Manual or RerunOnFailure, from the end of its restart until it has been asked to start. */
  startOwed: `${API_GROUP}/start-owed`,
  /** On a backing PersistentVolume: its reclaim policy before it was set to Retain. */
  reclaimPolicy: `${API_GROUP}/reclaim-policy`,
  /** On a copied Secret or ConfigMap: a digest of what it last shared with its original, to tell which has changed. */
  syncedDigest: `${API_GROUP}/synced-digest`,
  /** On an application's copy that stands by: the UID of the namespace in which the group last ran on its twin. */
  twinSeenIn: `${API_GROUP}/twin-seen-in`,
  /** On a copied object or namespace: a digest of each label and annotation that it last shared with its original. */
  sharedMetadata: `${API_GROUP}/shared-metadata`,
  /** On a holder pod: a digest of what it asks of its node, to tell when that is outdated. */
  schedulingDigest: `${API_GROUP}/scheduling-digest`,
  /** On a namespace that is being deleted: when a copy last left it. */
  copyReleasedAt: `${API_GROUP}/copy-released-at`,
  /** On a plain claim for TPM and EFI state, while the VM uses the replicated one instead. */
  parkedState: `${API_GROUP}/parked-state`,
  /** On that claim: the VirtualMachineSnapshot for which the present state has been copied to it. */
  stateCopiedFor: `${API_GROUP}/state-copied-for`,
  /** On an agent's Lease: its `NodeReport`, as JSON. */
  nodeReport: `${API_GROUP}/node-report`,
  /** On a replica's claim: arbitration's leave to delete it, as JSON. */
  redundant: `${API_GROUP}/redundant`,
  /** On a backing PersistentVolume that has left protection: how that ended, as JSON. */
  protectionEnded: `${API_GROUP}/protection-ended`,
  /** On the Secret that holds one VM of a recovery point: what there is of it, as JSON. */
  pointEntry: `${API_GROUP}/point-entry`,
  /** On a locked point's snapshots and Secrets: the time until which they cannot be deleted. */
  lockedUntil: `${API_GROUP}/locked-until`,
  /** On a Secret or ConfigMap: the last recovery that gave it the data of a point. */
  recoveredBy: `${API_GROUP}/recovered-by`,
  /** On a VM: what overrides and subnet mappings have changed for its site, as JSON, so that it can be undone. */
  siteChanges: `${API_GROUP}/site-changes`,
  /** On the user's own VM, left with stale disks when it was unprotected on the other site. No selector takes it. */
  superseded: `${API_GROUP}/superseded`,
} as const;

export const FINALIZERS = {
  zone: `${API_GROUP}/zone`,
  protection: `${API_GROUP}/protection`,
  placement: `${API_GROUP}/placement`,
  failover: `${API_GROUP}/failover`,
  recoveryPoint: `${API_GROUP}/recovery-point`,
  drill: `${API_GROUP}/drill`,
  policy: `${API_GROUP}/policy`,
} as const;

export const COMPONENTS = {
  operator: 'operator',
  manager: 'manager-control-plane',
  workload: 'workload-control-plane',
  agent: 'agent',
  holder: 'holder',
  console: 'console',
} as const;

/** In a zone's namespace. Its manager renews it while it leads. */
export const MANAGER_LEASE = `${PRODUCT}-manager`;

/** In the system namespace, but for the manager's own, which is in its zone's. */
export const SERVICE_ACCOUNTS = {
  operator: `${PRODUCT}-operator`,
  manager: `${PRODUCT}-manager`,
  workload: `${PRODUCT}-workload`,
  agent: `${PRODUCT}-agent`,
} as const;

/** In a zone's namespace: the manager's kubeconfig for each site, keyed by clusterID. */
export const SITE_CREDENTIALS_SECRET = `${PRODUCT}-site-credentials`;

export const serviceAccountUser = (namespace: string, name: string): string =>
  `system:serviceaccount:${namespace}:${name}`;

export type WebhookVerb = 'mutate' | 'validate';

/** In place of a kind, names the guard on an unprotected VM or VMI that is given another claim. */
export const NEW_CLAIM = 'NewClaim';

/** The same for the guards that keep a VM from starting, or from migrating, until its last visit has been cleared. */
export const NEW_RUN = 'NewRun';
export const MIGRATION_TARGET = 'MigrationTarget';
export const VOLUME_REQUEST = 'VolumeRequest';
export const POINT_LOCK = 'PointLock';

/** The same for the webhook that asks who may act on which group. */
export const AUTHORIZATION = 'Authorization';

export const webhookPath = (verb: WebhookVerb, kind: string): string =>
  `/${verb}-${API_GROUP.replaceAll('.', '-')}-${API_VERSION}-${kind.toLowerCase()}`;

export const webhookName = (verb: WebhookVerb, kind: string): string =>
  `${verb.charAt(0)}${kind.toLowerCase()}-${API_VERSION}.${API_GROUP}`;

const LABEL_LENGTH = 63;

const digest = (value: string, length: number): string => hash('sha256', value).slice(0, length);

/** A DNS label that starts with its readable parts, and is distinct for distinct parts however long they are. */
export function derivedName(...parts: string[]): string {
  const suffix = digest(parts.join('/'), 10);
  const readable = parts
    .join('-')
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .slice(0, LABEL_LENGTH - suffix.length - 1)
    .replace(/^-|-$/g, '');
  return readable ? `${readable}-${suffix}` : suffix;
}

/** An object's name as a label value: the name itself wherever it fits. */
export const labelValue = (name: string): string => (name.length <= LABEL_LENGTH ? name : derivedName(name));

export const vmKey = (vm: VmReference): string => `${vm.namespace ?? ''}/${vm.name}`;

/** Names a VM in labels and to DRBD. The same on both sites, and to a rebuilt manager. */
export const vmId = (vm: VmReference): string => digest(vmKey(vm), 20);

export const frontendClaimName = (vmName: string, disk: string): string => derivedName(vmName, disk, 'drbd');

export const metadataClaimName = (vmName: string, disk: string): string => derivedName(vmName, disk, 'metadata');

export const holderPodName = (vmName: string, disk: string, isAlternate = false): string =>
  derivedName(vmName, disk, isAlternate ? 'holder-b' : 'holder');

/** The link that a frontend volume points at. It is named by UID, so that a reused minor exposes no other disk. */
export const frontendDevicePath = (resourceUid: string, volume: number): string =>
  `/dev/${PRODUCT}/${resourceUid}-${volume}`;

export const replicationStatusName = (group: string): string => {
  const name = `${group}-replication`;
  return name.length <= 253 ? name : derivedName(group, 'replication');
};

/** The name of a VM's ProtectionRequest. `a-b/c` and `a/b-c` would share a plain one, so the second gets a derived one. */
export function requestNameFor({ namespace = '', name }: VmReference, isTaken: (name: string) => boolean): string {
  const plain = `${namespace}-${name}`;
  return plain.length <= 253 && !isTaken(plain) ? plain : derivedName(namespace, name);
}

/** Whether we made this object as the other site's copy of a user's. */
export const isCopy = ({ metadata }: { metadata: { labels?: Record<string, string> } }): boolean =>
  metadata.labels?.[LABELS.copy] !== undefined;
