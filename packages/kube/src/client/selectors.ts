/** Labels that must all match, or a selector in Kubernetes' own syntax. Pass users' values only in the first form. */
export type Selector = Readonly<Record<string, string>> | string;

export interface Selection {
  /** Unset means every namespace. */
  namespace?: string;
  labelSelector?: Selector;
  fieldSelector?: Selector;
}

export function labelSelectorText(selector: Selector | undefined): string | undefined {
  if (typeof selector !== 'object') return selector;
  // Label selectors have no escapes, so a value that would read as syntax is refused.
  return Object.entries(selector)
    .map(([key, value]) => {
      if (!/^[\w./-]+$/.test(key) || !/^[\w.-]*$/.test(value)) {
        throw new Error(`${JSON.stringify(key)}: ${JSON.stringify(value)} is not a valid label`);
      }
      return `${key}=${value}`;
    })
    .join(',');
}

export function fieldSelectorText(selector: Selector | undefined): string | undefined {
  if (typeof selector !== 'object') return selector;
  return Object.entries(selector)
    .map(([path, value]) => `${path}=${value.replace(/[\\,=]/g, '\\$&')}`)
    .join(',');
}

type Selectable = { metadata: { namespace?: string; labels?: Record<string, string> } };

/** Whether the API server would include this object in a list or watch of the selection. */
export function isSelected(object: Selectable, { namespace, labelSelector, fieldSelector }: Selection): boolean {
  const { metadata } = object;
  if (namespace && metadata.namespace && metadata.namespace !== namespace) return false;
  const labelTerms = labelSelectorText(labelSelector)?.match(/(?:\([^)]*\)|[^,])+/g) ?? [];
  const fieldTerms = fieldSelectorText(fieldSelector)?.match(/(?:\\.|[^,])+/g) ?? [];
  return (
    labelTerms.every((term) => labelMatches(term.trim(), metadata.labels ?? {})) &&
    fieldTerms.every((term) => fieldMatches(term, object))
  );
}

function labelMatches(term: string, labels: Record<string, string>): boolean {
  if (term.startsWith('!')) return !Object.hasOwn(labels, term.slice(1).trim());
  const [, key = '', operator, operand = ''] = /^([\w./-]+)\s*(!=|==?|in|notin)?\s*\(?([^)]*)\)?$/.exec(term) ?? [];
  if (!operator) return Object.hasOwn(labels, key);
  const listed = operand.split(',').some((value) => value.trim() === labels[key]);
  return operator === '!=' || operator === 'notin' ? !listed : listed;
}

function fieldMatches(term: string, object: object): boolean {
  const [, path = '', operator, operand = ''] = /^([^!=]+)(!=|==?)(.*)$/.exec(term) ?? [];
  const value = path
    .split('.')
    .reduce<unknown>((at, key) => (at as Record<string, unknown> | undefined)?.[key], object);
  const equal = String((value as string | number | boolean | undefined) ?? '') === operand.replace(/\\(.)/g, '$1');
  return operator === '!=' ? !equal : equal;
}
