type Fields = Record<string, unknown>;

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function field(fields: Fields, key: string): unknown {
  return Object.hasOwn(fields, key) ? fields[key] : undefined;
}

function keysOfEither(a: Fields, b: Fields): string[] {
  return [...new Set([...Object.keys(a), ...Object.keys(b)])];
}

/** Whether two values are the same once stored: key order, and null or undefined fields, do not count. */
export function jsonEqual(a: unknown, b: unknown): boolean {
  if ((a ?? null) === (b ?? null)) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => jsonEqual(item, b[index]));
  }
  return (
    isFields(a) &&
    isFields(b) &&
    Object.keys(a).every((key) => jsonEqual(a[key], field(b, key))) &&
    Object.keys(b).every((key) => Object.hasOwn(a, key) || jsonEqual(undefined, b[key]))
  );
}

/** The smallest JSON merge patch that turns `from` into `to`, or undefined when they are equal. */
export function mergePatchBetween(from: object | undefined, to: object | undefined): Fields | undefined {
  const [before, after] = [(from ?? {}) as Fields, (to ?? {}) as Fields];
  const changes: [string, unknown][] = [];
  for (const key of keysOfEither(before, after)) {
    const [old, value] = [field(before, key), field(after, key)];
    if (jsonEqual(old, value)) continue;
    changes.push([key, isFields(old) && isFields(value) ? mergePatchBetween(old, value) : (value ?? null)]);
  }
  return changes.length > 0 ? Object.fromEntries(changes) : undefined;
}
