import { conditions, monitoredGroupReference, REPLICATION_PROTOCOLS } from '../common.ts';
import { defineKind, type ObjectOf } from '../kind.ts';
import { integer, object, oneOf, optional } from '../schema.ts';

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
    health: optional(oneOf('The state of the worst member.', ['Healthy', 'Syncing', 'Degraded', 'Unknown'])),
    conditions,
  }),
  columns: [
    { name: 'Group', jsonPath: '.spec.protectionGroupRef.name' },
    { name: 'Health', jsonPath: '.status.health' },
  ],
});
export type ReplicationGroupStatus = ObjectOf<typeof replicationGroupStatuses>;
