/** One broken rule, in the form that Kubernetes gives its own. */
export interface FieldError {
  field: string;
  reason: `FieldValue${'Invalid' | 'Required' | 'Duplicate' | 'Forbidden' | 'NotFound' | 'TooMany'}`;
  detail: string;
}

const LONGEST_SHOWN_VALUE = 320;

const show = (value: string | number): string =>
  JSON.stringify(
    typeof value === 'string' && value.length > LONGEST_SHOWN_VALUE ? `${value.slice(0, LONGEST_SHOWN_VALUE)}…` : value,
  );

export const invalid = (field: string, value: string | number, detail: string): FieldError => ({
  field,
  reason: 'FieldValueInvalid',
  detail: `Invalid value: ${show(value)}: ${detail}`,
});

export const required = (field: string, detail: string): FieldError => ({
  field,
  reason: 'FieldValueRequired',
  detail: `Required value: ${detail}`,
});

export const duplicate = (field: string, value: string, detail: string): FieldError => ({
  field,
  reason: 'FieldValueDuplicate',
  detail: `Duplicate value: ${show(value)}: ${detail}`,
});

export const forbidden = (field: string, detail: string): FieldError => ({
  field,
  reason: 'FieldValueForbidden',
  detail: `Forbidden: ${detail}`,
});

export const notFound = (field: string, value: string, detail: string): FieldError => ({
  field,
  reason: 'FieldValueNotFound',
  detail: `Not found: ${show(value)}: ${detail}`,
});

export const tooMany = (field: string, count: number, limit: number): FieldError => ({
  field,
  reason: 'FieldValueTooMany',
  detail: `Too many: ${count}: must have at most ${limit} items`,
});

export const immutable = (field: string, value: string | number, hint?: string): FieldError =>
  invalid(field, value, hint ? `field is immutable; ${hint}` : 'field is immutable');

/** The first few names of what may be a thousand. */
export function someOf(names: string[], shown = 3, separator = ', '): string {
  const rest = names.length - shown;
  return names.slice(0, shown).join(separator) + (rest > 0 ? ` and ${rest} more` : '');
}

/** The errors as one line that fits a condition or an Event. */
export function describeErrors(errors: FieldError[]): string {
  const lines = errors.map(({ field, detail }) => `${field}: ${detail}`);
  return lines.length > 1 ? `[${someOf(lines, 10)}]` : lines.join('');
}
