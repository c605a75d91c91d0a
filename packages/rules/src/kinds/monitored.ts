// What the two kinds that the monitor writes have in common.
import { LABELS, labelValue, serviceAccountUser } from '@site-recovery/api';
import { dnsName } from '../formats.ts';
import type { Write } from '../rule.ts';
import type { GroupReferrer } from '../shared-rules.ts';
import type { ZoneView } from '../zone-view.ts';

export function withGroupLabel<T extends GroupReferrer>(object: T): T {
  const name: unknown = object.spec.protectionGroupRef?.name;
  // No group has such a name, and a label made of it would be refused with a less helpful message.
  if (typeof name !== 'string' || !name || dnsName('', name).length > 0) return object;
  const labels = { ...object.metadata.labels, [LABELS.group]: labelValue(name) };
  return { ...object, metadata: { ...object.metadata, labels } };
}

export const isByStranger = ({ object, user }: Write<GroupReferrer>, { monitorAccount }: ZoneView): boolean =>
  monitorAccount ? user !== serviceAccountUser(object.metadata.namespace, monitorAccount) : false;
