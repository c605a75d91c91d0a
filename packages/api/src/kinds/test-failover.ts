import { conditions, groupReference, MAX_NAME_LENGTH } from '../common.ts';
import { defineKind, phaseColumn, reasonColumn, type ObjectOf } from '../kind.ts';
import { integer, list, object, oneOf, optional, text } from '../schema.ts';

const probe = object('One probe.', {
  type: oneOf('How it connects.', ['tcp', 'http']),
  port: integer('The port on the VM.', { minimum: 1, maximum: 65535 }),
  vmName: optional(text('The member to probe. All, if omitted.', { maxLength: MAX_NAME_LENGTH })),
  timeout: optional(text('How long to keep trying, as a Go duration of at most 10m.', { maxLength: 64 })),
  endpoint: optional(text('For http: the path. /, if omitted.', { maxLength: 2048 })),
  expectedStatus: optional(integer('For http: the status that passes. 200, if omitted.')),
});

export const testFailovers = defineKind({
  kind: 'TestFailover',
  plural: 'testfailovers',
  shortNames: ['tfo'],
  description: "A drill: boots copies of a group's VMs in a sandbox on the replica site, and leaves production alone.",
  servedOn: 'manager',
  spec: object('What to drill, and how to judge it.', {
    protectionGroupRef: groupReference,
    cleanupPolicy: optional(
      oneOf('Manual keeps the sandbox until this object is deleted.', ['Manual', 'Automatic'], {
        default: 'Automatic',
      }),
    ),
    schedulingCheck: optional(
      oneOf('What to do when a VM would not fit on the target.', ['Fail', 'Warn', 'Skip'], { default: 'Fail' }),
    ),
    verification: optional(
      object('Checks on the booted copies.', {
        reachability: optional(list('Probes, run inside the sandbox.', probe, { maxItems: 256 })),
      }),
    ),
  }),
  status: object('The results, which outlive the clean-up.', {
    phase: optional(oneOf('The conditions say why.', ['Pending', 'InProgress', 'Succeeded', 'Failed'])),
    conditions,
  }),
  columns: [{ name: 'Group', jsonPath: '.spec.protectionGroupRef.name' }, phaseColumn, reasonColumn('Succeeded')],
});
export type TestFailover = ObjectOf<typeof testFailovers>;
