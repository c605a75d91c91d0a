import type { ReplicationGroupStatus } from '@site-recovery/api';
import { forbidden, invalid } from '../field-errors.ts';
import type { Rules, UpdateRule, WriteRule } from '../rule.ts';
import { groupExistsByName, referenceKey, referenceNamespaceIsSet } from '../shared-rules.ts';
import { isByStranger, withGroupLabel } from './monitored.ts';

const groupIsUnchanged: UpdateRule<ReplicationGroupStatus> = (object, stored) =>
  referenceKey(object) === referenceKey(stored)
    ? []
    : [invalid('spec.protectionGroupRef', referenceKey(object), 'protectionGroupRef is immutable once set')];

const protocolIsUnchanged: UpdateRule<ReplicationGroupStatus> = ({ spec: { replicationProtocol } }, stored) =>
  !stored.spec.replicationProtocol || replicationProtocol === stored.spec.replicationProtocol
    ? []
    : [invalid('spec.replicationProtocol', replicationProtocol ?? '', 'replicationProtocol is immutable once set')];

const onlyTheMonitorWrites: WriteRule<ReplicationGroupStatus> = (write, view) =>
  isByStranger(write, view)
    ? [
        forbidden(
          'metadata.name',
          `only service account ${view.monitorAccount} may manage ReplicationGroupStatus objects`,
        ),
      ]
    : [];

export const replicationGroupStatusRules: Rules<ReplicationGroupStatus> = {
  defaults: withGroupLabel,
  spec: [referenceNamespaceIsSet],
  create: [groupExistsByName],
  needsCluster: ['the group exists', 'the user is the monitor, where its account is set'],
  update: [groupIsUnchanged, protocolIsUnchanged],
  write: [onlyTheMonitorWrites],
};
