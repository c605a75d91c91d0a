import { conditions, monitoredGroupReference } from '../common.ts';
import { defineKind, type ObjectOf } from '../kind.ts';
import { integer, list, object, oneOf, optional, text, timestamp } from '../schema.ts';

export const rpoEvents = defineKind({
  kind: 'RPOEvent',
  plural: 'rpoevents',
  shortNames: ['rpoe'],
  description: 'An immutable audit record of a group losing or regaining its second copy. The monitor writes it.',
  servedOn: 'manager',
  spec: object('What happened.', {
    protectionGroupRef: monitoredGroupReference,
    type: optional(oneOf('Which way it went.', ['RedundancyLost', 'RedundancyRestored'])),
    occurredAt: optional(timestamp('When it happened.')),
    durationSeconds: optional(integer('On a restoration: how long redundancy had been lost.')),
    episode: optional(integer("Counts the group's losses. A restoration has the number of the loss that it ends.")),
    relapses: optional(integer('On a restoration: how often redundancy came back, but did not hold.')),
    virtualMachines: optional(list('On a loss: the first few members that it hit.', text('Namespace and name.'))),
    reason: optional(text('The cause, as one word.')),
    message: optional(text('The cause, for people.')),
  }),
  status: object('Unused: the record is its spec.', { conditions }),
  columns: [
    { name: 'Group', jsonPath: '.spec.protectionGroupRef.name' },
    { name: 'Type', jsonPath: '.spec.type' },
    { name: 'Seconds', jsonPath: '.spec.durationSeconds', type: 'integer' },
    { name: 'Reason', jsonPath: '.spec.reason' },
    { name: 'Occurred', jsonPath: '.spec.occurredAt' },
  ],
});
export type RpoEvent = ObjectOf<typeof rpoEvents>;
