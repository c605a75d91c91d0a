import { conditions, groupReference, MAX_NAME_LENGTH } from '../common.ts';
import { defineKind, phaseColumn, reasonColumn, type ObjectOf } from '../kind.ts';
import { flag, integer, object, oneOf, optional, text, timestamp } from '../schema.ts';

export const failoverRequests = defineKind({
  kind: 'FailoverRequest',
  plural: 'failoverrequests',
  shortNames: ['fr'],
  description: 'Moves a ProtectionGroup to a cluster, once. A failback is a request the other way.',
  servedOn: 'manager',
  spec: object('What to move, and where. Immutable.', {
    protectionGroupRef: groupReference,
    targetCluster: text('The name or clusterID of the cluster to move to.', { maxLength: MAX_NAME_LENGTH }),
    mode: optional(
      oneOf('planned stops the VMs first. unplanned needs nothing of the source.', ['planned', 'unplanned'], {
        default: 'planned',
      }),
    ),
    acceptDataLoss: optional(
      flag('Fail over to a stale replica. It also attests that the source is off.', { default: false }),
    ),
    expectedEpoch: optional(
      integer('Run only in this epoch, so that a request restored from Git does not run again.', { minimum: 0 }),
    ),
  }),
  status: object('What has been done.', {
    phase: optional(oneOf('The conditions say why.', ['Pending', 'InProgress', 'Completed', 'Failed'])),
    conditions,
    startedAt: optional(timestamp('When it began.')),
    finishedAt: optional(timestamp('When it completed or failed.')),
  }),
  columns: [
    { name: 'Group', jsonPath: '.spec.protectionGroupRef.name' },
    { name: 'Target', jsonPath: '.spec.targetCluster' },
    { name: 'Mode', jsonPath: '.spec.mode' },
    phaseColumn,
    reasonColumn('Completed'),
  ],
});
export type FailoverRequest = ObjectOf<typeof failoverRequests>;

/** Whether a FailoverRequest or TestFailover has yet to end. One with no status yet is in flight. */
export const isInFlight = (operation: { status?: { phase?: string } }): boolean =>
  ['Pending', 'InProgress'].includes(operation.status?.phase ?? 'Pending');
