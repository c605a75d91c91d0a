import { clusterId, conditions, MAX_NAME_LENGTH, type ClusterId } from '../common.ts';
import { historyPolicy } from '../history.ts';
import { defineKind, phaseColumn, reasonColumn, type ObjectOf } from '../kind.ts';
import { DEFAULT_MAX_CONCURRENT_DRILLS } from '../queues.ts';
import { flag, integer, list, object, oneOf, optional, quantity, text, textMap, type Static } from '../schema.ts';

export const DEFAULT_PORT_RANGE = { first: 7000, last: 8999 };
export const MAX_REPLICAS = 5;
export const DEFAULT_TUNNEL_MTU = 1420;
export const TUNNEL_OVERHEAD_BYTES = 80;
export const MAX_KEPT_CLAIMS_LISTED = 500;
export const MAX_UNPROTECTED_LISTED = 2000;
export const DEFAULT_MAX_CONCURRENT_SYNCS = 8;
export const DEFAULT_RESYNC_POINT_SECONDS = 120;

const name = { maxLength: MAX_NAME_LENGTH };
const port = { minimum: 1024, maximum: 65535 };
const generation = { minimum: 0, maximum: 1_000_000_000 };

const cluster = object('One workload cluster.', {
  name: text('What you call the cluster. Immutable.', { minLength: 1, ...name }),
  clusterID: clusterId("The cluster's slot. Immutable."),
  kubeconfigSecretRef: object("The Secret, in the zone's namespace, that holds the cluster's kubeconfig.", {
    name: optional(text('Name of the Secret. Must be set.', name)),
    key: optional(text('The key that holds the kubeconfig. Must be set.', name)),
  }),
  distributionName: optional(
    oneOf("The nodes' operating system, which selects the module loader.", ['RHEL-CoreOS-9', 'RHEL-CoreOS-10'], {
      default: 'RHEL-CoreOS-9',
    }),
  ),
  nodeSelector: optional(textMap('The nodes that carry replication. All of them, if empty.')),
  replicationCIDR: optional(text("The network for replication. The node's own address, if empty.", { maxLength: 64 })),
  portRange: optional(
    object(`One port a VM on each node. ${DEFAULT_PORT_RANGE.first} to ${DEFAULT_PORT_RANGE.last}, if omitted.`, {
      first: integer('The lowest port.', port),
      last: integer('The highest port.', port),
    }),
  ),
  moduleLoader: optional(
    object('Loads the DRBD kernel module.', {
      enabled: optional(flag('Set it to false where the nodes already have DRBD.', { default: true })),
      mode: optional(
        oneOf(
          "Shipped, if omitted: the image has built modules. With Compile it builds them against the node's kernel headers, and image must be set.",
          ['Shipped', 'Compile'],
        ),
      ),
      image: optional(text('Replaces the image that distributionName selects.', { maxLength: 1024 })),
      pullSecretName: optional(text("A pull Secret in the cluster's trilio-site-recovery-system namespace.", name)),
    }),
  ),
  volumeSnapshotClass: optional(
    text('The class for the snapshots of drills and recovery points. The default class, if empty.', name),
  ),
  abandoned: optional(flag('The site is gone for good, so nothing waits for it.')),
});
export type ZoneCluster = Static<typeof cluster>;

const namePair = {
  cluster1: text('The name on cluster1.', { minLength: 1, maxLength: 317 }),
  cluster2: text('The name on cluster2.', { minLength: 1, maxLength: 317 }),
};

export const protectionZones = defineKind({
  kind: 'ProtectionZone',
  plural: 'protectionzones',
  shortNames: ['pz'],
  description: 'Pairs two workload clusters, between which VMs are protected. A namespace holds one zone.',
  servedOn: 'manager',
  spec: object('The two clusters, and what differs between them.', {
    displayName: optional(text('A name for people.', name)),
    description: optional(text('A note for people.', { maxLength: 4096 })),
    storageBackendMode: oneOf('DRBD, if omitted. Linstor is not supported yet. Immutable.', ['DRBD', 'Linstor']),
    clusters: list('Exactly two clusters.', cluster, { minItems: 2, maxItems: 2 }),
    mappings: optional(
      object('Names that differ between the sites. What is not listed keeps its name.', {
        storageClasses: optional(list('StorageClasses.', object('One class.', namePair), { maxItems: 256 })),
        networks: optional(
          list(
            "NetworkAttachmentDefinitions, as a VM's multus.networkName gives them.",
            object('One network.', {
              ...namePair,
              test: optional(text('The isolated network that drills use instead.', { maxLength: 317 })),
            }),
            { maxItems: 4096 },
          ),
        ),
        subnets: optional(
          list(
            'Networks whose static addresses change in a failover. Each keeps its host part.',
            object('One network.', {
              cluster1: text('Its CIDR on cluster1.', { minLength: 1, maxLength: 64 }),
              cluster2: text('Its CIDR on cluster2, of the same size.', { minLength: 1, maxLength: 64 }),
            }),
            { maxItems: 256 },
          ),
        ),
      }),
    ),
    managerReplicas: optional(
      integer("How many pods of the zone's manager run. One leads, and all serve admission. 1, if omitted.", {
        minimum: 1,
        maximum: MAX_REPLICAS,
      }),
    ),
    authorization: optional(
      oneOf(
        'With PerGroup, a write also takes a right to the groups and the VMs that it touches. Zone, if omitted: RBAC on the kinds is enough.',
        ['Zone', 'PerGroup'],
      ),
    ),
    maxConcurrentDrills: optional(
      integer(`How many drills run at once. The others are queued. ${DEFAULT_MAX_CONCURRENT_DRILLS}, if omitted.`, {
        minimum: 1,
        maximum: 32,
      }),
    ),
    history: historyPolicy,
    replication: optional(
      object('How replicas are synced, and how that traffic is protected.', {
        encryption: optional(
          oneOf("With WireGuard, disks' data leaves a node only through a tunnel. None, if omitted.", [
            'WireGuard',
            'None',
          ]),
        ),
        wireGuard: optional(
          object('The tunnel.', {
            mtu: optional(
              integer(`At most ${TUNNEL_OVERHEAD_BYTES} less than the link's. ${DEFAULT_TUNNEL_MTU}, if omitted.`, {
                minimum: 1280,
                maximum: 65000,
              }),
            ),
            keyGeneration: optional(
              integer("Raise it to replace every node's WireGuard key. 0, if omitted.", generation),
            ),
          }),
        ),
        peerKeyGeneration: optional(
          integer('Raise it to replace the key by which peers authenticate. 0, if omitted.', generation),
        ),
        maxConcurrentSyncs: optional(
          integer(`How many VMs restart and sync at once. ${DEFAULT_MAX_CONCURRENT_SYNCS}, if omitted.`, {
            minimum: 1,
          }),
        ),
        maxSyncRate: optional(quantity("The most bytes a second for one disk's sync, such as 50Mi.")),
        resyncPointTimeoutSeconds: optional(
          integer(
            `How long a resync waits for the recovery point that is taken before it. 0 takes none. ${DEFAULT_RESYNC_POINT_SECONDS}, if omitted.`,
            { minimum: 0, maximum: 3600 },
          ),
        ),
      }),
    ),
  }),
  status: object('The state of the zone.', {
    phase: optional(oneOf('The conditions say why.', ['Pending', 'Available', 'Degraded', 'Terminating'])),
    conditions,
    clusters: optional(
      list(
        'What is known of each cluster.',
        object('One cluster.', {
          name: text("The cluster's name."),
          clusterID: clusterId("The cluster's slot."),
          uid: optional(text('The UID of its kube-system namespace, when it was first registered.')),
          version: optional(text('Its Kubernetes version.')),
          reachable: flag('Whether its API server answered last time.'),
          problem: optional(
            object('Why it failed validation, when it last answered.', {
              reason: text('The reason that ClustersValidated gives.'),
              message: text('The cause and the next step.'),
            }),
          ),
        }),
      ),
    ),
    keyGenerations: optional(
      object('The newest keys in use. To replace one, set its generation in the spec above this.', {
        peerKey: integer('Of the peer key.'),
        wireGuard: integer('Of the WireGuard keys.'),
      }),
    ),
    coverage: optional(
      list(
        "Each cluster's VMs, without standbys and drills' copies. A silent cluster's entry stays as it was.",
        object('One cluster.', {
          clusterID: clusterId('The cluster.'),
          virtualMachines: integer('How many VMs it has.'),
          unprotected: integer('How many of them have no ProtectionRequest.'),
          unprotectedNames: optional(list(`The first ${MAX_UNPROTECTED_LISTED} of those.`, text('namespace/name'))),
        }),
      ),
    ),
    keptClaims: optional(
      list(
        `Replicas that were not deleted, since they may hold writes that exist nowhere else. The first ${MAX_KEPT_CLAIMS_LISTED} of each cluster.`,
        object('One claim. It is listed until it is deleted, is protected again, or loses its kept-replica label.', {
          clusterID: clusterId('Its cluster.'),
          namespace: text('Its namespace.'),
          name: text('Its name.'),
        }),
      ),
    ),
  }),
  columns: [
    phaseColumn,
    { name: 'Validated', jsonPath: '.status.conditions[?(@.type=="ClustersValidated")].status' },
    reasonColumn('ClustersValidated'),
  ],
});
export type ProtectionZone = ObjectOf<typeof protectionZones>;

/** Wherever a spec names a cluster, its name or its clusterID will do. */
export const findCluster = (zone: ProtectionZone, nameOrId: string | undefined): ZoneCluster | undefined =>
  zone.spec.clusters.find((candidate) => candidate.name === nameOrId || candidate.clusterID === nameOrId);

export const clusterName = (zone: ProtectionZone, site: ClusterId): string => findCluster(zone, site)?.name ?? site;

export type SubnetMapping = NonNullable<NonNullable<ProtectionZone['spec']['mappings']>['subnets']>[number];

export const isEncrypted = ({ spec }: ProtectionZone): boolean => spec.replication?.encryption === 'WireGuard';

export const ENCRYPTION_OFF = 'EncryptionOff';
export const KEYS_ROTATED = 'KeysRotated';

/** Such a condition of a zone is worth knowing, and is no fault: the phase does not depend on it. */
export const isAdvisory = ({ type, reason }: { type: string; reason?: string }): boolean =>
  reason === ENCRYPTION_OFF || type === KEYS_ROTATED;
