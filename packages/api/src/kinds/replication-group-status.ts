import { conditions, monitoredGroupReference, REPLICATION_PROTOCOLS } from '../common.ts';
import { defineKind, reasonColumn, type ObjectOf } from '../kind.ts';
import { integer, list, object, oneOf, optional, text, timestamp, type Static } from '../schema.ts';

/** From best to worst. */
export const REPLICATION_HEALTHS = ['Healthy', 'Syncing', 'Degraded', 'Unknown'] as const;
export type ReplicationHealth = (typeof REPLICATION_HEALTHS)[number];

export const DEFAULT_POLLING_INTERVAL_SECONDS = 10;

const member = object('One member.', {
  name: text('Name of the VirtualMachine.'),
  namespace: text('Its namespace.'),
  state: oneOf('Unknown means that a site or an agent is silent.', REPLICATION_HEALTHS),
  bytesBehind: optional(integer('What the replica may lack. Absent while no agent can say.')),
  reason: optional(text('Why it is not Healthy, as one word.')),
  message: optional(text('The details. In a large group, only the first few VMs have them.')),
});
export type MemberReplication = Static<typeof member>;

export const replicationGroupStatuses = defineKind({
  kind: 'ReplicationGroupStatus',
  plural: 'replicationgroupstatuses',
  shortNames: ['rgs'],
  description: 'The replication health of one group, named <group>-replication. The monitor writes it.',
  servedOn: 'manager',
  spec: object('What is watched.', {
    protectionGroupRef: monitoredGroupReference,
    replicationProtocol: optional(oneOf("The members' protocol. Immutable once set.", REPLICATION_PROTOCOLS)),
    pollingIntervalSeconds: optional(
      integer('How often bytes behind is refreshed. A change of health shows at once.', { minimum: 5, maximum: 300 }),
    ),
  }),
  status: object('What the monitor sees.', {
    health: optional(oneOf('The state of the worst member.', REPLICATION_HEALTHS)),
    conditions,
    healthy: optional(text('How many members are Healthy, such as 2/3.')),
    bytesBehind: optional(integer('The sum over the members that report it.')),
    updatedAt: optional(timestamp('When this last changed. It is not rewritten while nothing changes.')),
    outage: optional(
      object('The loss of redundancy that has no RedundancyRestored event yet.', {
        episode: integer('The episode of its RedundancyLost event.'),
        lostAt: timestamp('When it began.'),
        backAt: optional(timestamp('Since when redundancy is back. The event waits until that has held for a while.')),
        relapses: integer('How often redundancy came back and was lost again.'),
      }),
    ),
    virtualMachines: optional(list('The members.', member)),
  }),
  columns: [
    { name: 'Group', jsonPath: '.spec.protectionGroupRef.name' },
    { name: 'Health', jsonPath: '.status.health' },
    { name: 'VMs', jsonPath: '.status.healthy' },
    { name: 'Bytes Behind', jsonPath: '.status.bytesBehind', type: 'integer' },
    reasonColumn('Healthy'),
  ],
});
export type ReplicationGroupStatus = ObjectOf<typeof replicationGroupStatuses>;
export type GroupReplication = NonNullable<ReplicationGroupStatus['status']>;
