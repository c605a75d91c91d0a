import type { V1NodeAffinity, V1Toleration } from '@kubernetes/client-node';
import { clusterId, conditions } from '../common.ts';
import { defineKind, reasonColumn, type ObjectOf } from '../kind.ts';
import { arbitrationSpecFields, replicaReport, resyncPoint } from '../replication.ts';
import { flag, foreign, integer, list, object, oneOf, optional, text, textMap, type Static } from '../schema.ts';
import { MOBILITIES, visitStatusFields } from '../visits.ts';
import { diskPolicies, PEER_LOSS_POLICIES } from './protection-request.ts';

const volume = object('One disk of the VM.', {
  number: integer('The DRBD volume number, the same on both sites.', { minimum: 0 }),
  disk: text("The name of the VM's volume."),
  backingClaim: text('The claim that holds the data on this site.'),
  volumeMode: oneOf("The backing claim's mode. With Filesystem, the data is its disk.img.", ['Block', 'Filesystem']),
  storageClassName: optional(text("The metadata claim's class.")),
  metadataBytes: integer("The metadata claim's size."),
  claimBytes: integer("The active backing claim's capacity when the size was last pinned, to tell that it has grown."),
  sizeBytes: optional(
    integer('The exact size of the DRBD device, once measured. A missing or smaller disk.img is extended to it.'),
  ),
  attach: flag('DRBD may take the backing device. Until then the agent only measures it.'),
  seed: optional(flag('This side holds the data, and DRBD does not know it yet. Cleared once it is UpToDate.')),
  persistentState: optional(flag("Holds the VM's TPM and EFI state, so its frontend is a filesystem.")),
  slotBytes: optional(
    integer('For that state: the size of each of two file systems, since a migration needs one on each node.'),
  ),
  sharedMetadata: optional(flag("The metadata claim's class can attach a Block volume to two nodes at once.")),
});
export type DrbdVolume = Static<typeof volume>;

const placement = object('Where this copy lives. The workload control plane writes it.', {
  id: text('Names this stay on this node.'),
  node: text('The node.'),
  port: integer('The replication port.'),
  releaseRequested: optional(
    flag('The node is being drained, or the VM has left it, and the copy waits for leave to move.'),
  ),
  successor: optional(text("The VM's node, once holders have the copy's volumes attached there too.")),
  alternateHolders: optional(
    flag('The holders have the second of two names, which they take in turn as the copy moves.'),
  ),
  volumes: list(
    'The volumes that a running holder pod keeps on the node.',
    object('One volume.', {
      number: integer('The DRBD volume number.'),
      disk: text("The name of the VM's volume."),
      minor: integer('The device minor on this node.'),
      holderUid: text('The UID of the holder pod.'),
      backingVolume: text('The PersistentVolume behind the backing claim.'),
      metadataVolume: text('The PersistentVolume behind the metadata claim. Its mode is Block.'),
    }),
  ),
});
export type Placement = Static<typeof placement>;

export const drbdResources = defineKind({
  kind: 'DRBDResource',
  plural: 'drbdresources',
  shortNames: ['drbdr'],
  description: "One site's copy of a protected VM's disks, named as the VM. Only Site Recovery changes it.",
  servedOn: 'workload',
  spec: object('What the manager wants of this copy.', {
    request: object('The ProtectionRequest, on the TSR-Manager cluster, that this copy belongs to.', {
      namespace: text("The zone's namespace."),
      name: text('Its name.'),
    }),
    site: clusterId('The site that this copy is on.'),
    onPeerLoss: oneOf("The request's policy.", PEER_LOSS_POLICIES),
    maxSyncRate: optional(integer('The most bytes a second that the sync of each disk may send.')),
    disks: diskPolicies,
    mobility: optional(
      oneOf(
        "Whether the VM can start on any node, or also migrate. Without it, it runs only on its copy's node.",
        MOBILITIES,
      ),
    ),
    scheduling: optional(
      object('Where the VM can run, and so where its copy may live.', {
        initialNode: optional(text('The node that has the disks attached while the VM runs unprotected.')),
        nodeSelector: optional(textMap("The VM's node selector.")),
        nodeAffinity: optional(foreign<V1NodeAffinity>("The VM's node affinity.")),
        tolerations: optional(list("The VM's tolerations.", foreign<V1Toleration>('A toleration.'))),
      }),
    ),
    volumes: list('The replicated disks.', volume),
    recoveryId: optional(
      text('The recovery from a point that this data descends from. Copies that differ in it never connect.'),
    ),
    resyncPoint: optional(resyncPoint),
    ...arbitrationSpecFields,
  }),
  status: object('What is true of this copy.', {
    conditions,
    placement: optional(placement),
    replica: optional(replicaReport),
    ...visitStatusFields,
  }),
  columns: [
    { name: 'Node', jsonPath: '.status.placement.node' },
    { name: 'Role', jsonPath: '.status.replica.role' },
    { name: 'Connection', jsonPath: '.status.replica.connection' },
    { name: 'Epoch', jsonPath: '.spec.record.epoch', type: 'integer' },
    reasonColumn('Placed'),
  ],
});
export type DrbdResource = ObjectOf<typeof drbdResources>;

/** The agent's report, unless it is left over from a node that the copy has left. */
export const currentReplica = (resource: DrbdResource | undefined): Static<typeof replicaReport> | undefined => {
  const { placement: current, replica } = resource?.status ?? {};
  return replica?.placement === current?.id ? replica : undefined;
};
