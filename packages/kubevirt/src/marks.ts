// Our own labels and annotations on a VM and on its template.
import { ANNOTATIONS, API_GROUP, LABELS, type ObjectMeta } from '@site-recovery/api';
import type { VirtualMachine } from './types.ts';

export type Marks = Pick<ObjectMeta, 'labels' | 'annotations'>;

export const MARK_FIELDS = ['labels', 'annotations'] as const;

const OWN_KEYS: Record<keyof Marks, string[]> = {
  labels: Object.values(LABELS).filter((key) => key.startsWith(API_GROUP)),
  annotations: Object.values(ANNOTATIONS),
};

export const isOwnMark = (field: keyof Marks, key: string): boolean => OWN_KEYS[field].includes(key);

function copyMarks(from: Marks | undefined, to: Marks): void {
  for (const field of MARK_FIELDS) {
    const entries = [
      ...Object.entries(to[field] ?? {}).filter(([key]) => !isOwnMark(field, key)),
      ...Object.entries(from?.[field] ?? {}).filter(([key]) => isOwnMark(field, key)),
    ];
    if (entries.length > 0) to[field] = Object.fromEntries(entries);
    else delete to[field];
  }
}

export function withoutOwnMarks(marks: Marks): Marks {
  const result = { ...marks };
  copyMarks(undefined, result);
  return result;
}

/** Makes our marks on one VM the same as on another. */
export function copyAllMarks(from: VirtualMachine | undefined, to: VirtualMachine): void {
  copyMarks(from?.metadata, to.metadata);
  const template = to.spec.template.metadata ?? {};
  copyMarks(from?.spec.template.metadata, template);
  if (Object.keys(template).length > 0) to.spec.template.metadata = template;
  else if (from?.spec.template.metadata === undefined) delete to.spec.template.metadata;
}

export function withoutMarks(vm: VirtualMachine): VirtualMachine {
  const result = structuredClone(vm);
  copyAllMarks(undefined, result);
  return result;
}

/** With the value `true`, OpenShift refuses to delete the VM. */
export const DELETE_PROTECTION_LABEL = 'kubevirt.io/vm-delete-protection';
