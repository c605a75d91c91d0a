import { LABELS, type RpoEvent } from '@site-recovery/api';
import { forbidden } from '../field-errors.ts';
import type { Rules, WriteRule } from '../rule.ts';
import { groupExistsByName, referenceNamespaceIsSet } from '../shared-rules.ts';
import { isByStranger, withGroupLabel } from './monitored.ts';

const isNeverUpdated: WriteRule<RpoEvent> = ({ operation }) =>
  operation === 'UPDATE' ? [forbidden('spec', 'RPOEvent is immutable; updates are not permitted')] : [];

const onlyTheMonitorWrites: WriteRule<RpoEvent> = (write, view) => {
  if (write.operation === 'UPDATE' || !isByStranger(write, view)) return [];
  const verb = write.operation.toLowerCase();
  return [forbidden('metadata.name', `only the replication-monitor service account may ${verb} RPOEvents`)];
};

export const rpoEventRules: Rules<RpoEvent> = {
  // An update only gets back the label that its manifest lacks. Undoing an edit to it would hide that it is refused.
  defaults: (event, { stored }) =>
    stored && (event.metadata.labels?.[LABELS.group] !== undefined || !stored.metadata.labels?.[LABELS.group])
      ? event
      : withGroupLabel(event),
  spec: [referenceNamespaceIsSet],
  create: [groupExistsByName],
  needsCluster: ['the group exists', 'the user is the monitor, where its account is set'],
  write: [isNeverUpdated, onlyTheMonitorWrites],
};
