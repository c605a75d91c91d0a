// What the manager and the two agents tell one another, so that only one site ever writes.
import { clusterId } from './common.ts';
import { flag, integer, list, object, oneOf, optional, text, type Static } from './schema.ts';

export const arbitrationRecord = object('Who may write. The manager changes it only by compare-and-swap.', {
  seq: integer('Rises with every change.'),
  epoch: integer('Rises with every failover.'),
  active: clusterId('The site that may be Primary.'),
  grant: integer('While not 0, the active site may write alone, and the other copy counts as stale.'),
  mode: oneOf('How this epoch began.', ['initial', 'planned', 'unplanned']),
});
export type ArbitrationRecord = Static<typeof arbitrationRecord>;

/** The part of a ProtectionRequest's status that arbitration writes. */
export const arbitrationStatusFields = { record: optional(arbitrationRecord) };

/** The part of a DRBDResource's spec that arbitration writes. */
export const arbitrationSpecFields = {
  record: optional(arbitrationRecord),
  peer: optional(
    object("The other site's copy.", {
      address: text('Its replication address.'),
      port: integer('Its replication port.'),
    }),
  ),
  release: optional(text('The placement that the agent may now let go of, so that the copy can move.')),
};

export const replicaReport = object('What DRBD says of this copy. The agent writes it.', {
  placement: text('The placement that this report is about.'),
  address: optional(text("This copy's replication address.")),
  role: optional(oneOf('The DRBD role. Absent while the resource is down.', ['Primary', 'Secondary'])),
  connection: optional(text('The DRBD connection state.')),
  frozen: optional(flag('I/O is suspended, because the peer was lost and no grant has come.')),
  released: optional(flag('DRBD has let go of every device of this placement.')),
  volumes: list(
    'The volumes that the agent has found or still holds.',
    object('One volume.', {
      number: integer('The DRBD volume number.'),
      backingBytes: optional(integer('The exact size of the backing device, or of its disk.img.')),
      sizeBytes: optional(integer('The size of the DRBD device.')),
      disk: optional(text('The state of this disk. Absent until it is attached.')),
      peerDisk: optional(text("The state of the peer's disk.")),
      replication: optional(text('The replication state.')),
      outOfSyncBytes: optional(integer('What the two copies may differ by.')),
    }),
  ),
  problem: optional(
    object('Why the agent cannot go on.', { reason: text('The cause, as one word.'), message: text('The details.') }),
  ),
});
export type ReplicaReport = Static<typeof replicaReport>;
