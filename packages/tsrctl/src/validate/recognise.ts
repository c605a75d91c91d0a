import { ALL_KINDS, API_GROUP, type AnyKind } from '@site-recovery/api';
import { isFields, type Fields } from './documents.ts';
import type { Fault } from './schema-check.ts';
import { closestTo, didYouMean } from './suggest.ts';

const KIND_NAMES = ALL_KINDS.map(({ kind }) => kind);

function textAt(object: Fields, field: string): string {
  const value = object[closestTo(field, Object.keys(object)) ?? field];
  return typeof value === 'string' ? value : '';
}

/**
 * Which of our kinds a document is meant to be, what keeps it from being one, or undefined if it is someone else's.
 * It is lenient, so that a typo is reported by the schema and not passed over.
 */
export function recognise(value: unknown): AnyKind | Fault | undefined {
  if (Array.isArray(value)) {
    const detail =
      'kubectl does not read a bare list; put --- between the objects, or make them the items of a kind: List';
    return value.some((item) => isFields(item) && recognise(item)) ? { field: '', detail } : undefined;
  }
  if (!isFields(value)) return undefined;
  const name = textAt(value, 'kind');
  const [group = ''] = textAt(value, 'apiVersion').split('/');
  const kind = ALL_KINDS.find((candidate) => candidate.kind === name);
  if (!closestTo(group, [API_GROUP])) return group.includes('.') ? undefined : kind;
  const hint = didYouMean(closestTo(name, KIND_NAMES)) || `; the kinds are ${KIND_NAMES.join(', ')}`;
  return (
    kind ?? {
      field: 'kind',
      detail: `${name ? `Unsupported value: ${JSON.stringify(name)}` : 'Required value'}${hint}`,
    }
  );
}
