import { conditions, MAX_NAME_LENGTH, vmReferenceFields } from '../common.ts';
import { defineKind, reasonColumn, type ObjectOf } from '../kind.ts';
import { integer, list, object, oneOf, optional, text, timestamp } from '../schema.ts';

export const MAX_GROUP_SIZE = 1000;

export const protectionGroups = defineKind({
  kind: 'ProtectionGroup',
  plural: 'protectiongroups',
  shortNames: ['pg'],
  description: 'Protected VMs that fail over together, in order.',
  servedOn: 'manager',
  spec: object('The members, their order and their hooks.', {
    sourceCluster: optional(
      text("The name or clusterID of the members' cluster. Derived from their Protected requests, if omitted.", {
        maxLength: MAX_NAME_LENGTH,
      }),
    ),
    virtualMachines: list(
      `The members, at most ${MAX_GROUP_SIZE}.`,
      object('One member.', {
        ...vmReferenceFields,
        bootOrder: optional(integer('Its tier. The lowest starts first and stops last. 0, if omitted.')),
      }),
      { minItems: 1 },
    ),
    hooks: optional(
      list(
        'Jobs to run during a failover.',
        object('One hook.', {
          vms: optional(list('The members that it runs for. All, if omitted.', object('A member.', vmReferenceFields))),
          hookRef: optional(object("The Hook, in this group's namespace.", { name: text('Name of the Hook.') })),
          when: optional(oneOf('When it runs.', ['PreStop', 'PreStart', 'PostStart'], { default: 'PostStart' })),
        }),
        { maxItems: 64 },
      ),
    ),
  }),
  status: object('The state of the group.', {
    conditions,
    activeCluster: optional(text('The cluster where the members belong now.')),
    lastSuccessfulDrill: optional(
      object('The latest TestFailover that succeeded.', { name: text('Its name.'), time: timestamp('When it ended.') }),
    ),
  }),
  columns: [
    { name: 'Active', jsonPath: '.status.activeCluster' },
    { name: 'Ready', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
    reasonColumn('Ready'),
    { name: 'Last Drill', jsonPath: '.status.lastSuccessfulDrill.time', type: 'date' },
  ],
});
export type ProtectionGroup = ObjectOf<typeof protectionGroups>;
