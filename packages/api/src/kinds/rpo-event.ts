import { conditions, monitoredGroupReference } from '../common.ts';
import { defineKind, type ObjectOf } from '../kind.ts';
import { integer, object, oneOf, optional, text, timestamp } from '../schema.ts';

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
    message: optional(text('The cause, for people.')),
  }),
  status: object('Unused: the record is its spec.', { conditions }),
  columns: [
    { name: 'Group', jsonPath: '.spec.protectionGroupRef.name' },
    { name: 'Type', jsonPath: '.spec.type' },
    { name: 'Seconds', jsonPath: '.spec.durationSeconds', type: 'integer' },
  ],
});
export type RpoEvent = ObjectOf<typeof rpoEvents>;
