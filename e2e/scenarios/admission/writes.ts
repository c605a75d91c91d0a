// The writes that a case is made of.
import { ZONE_NAMESPACE, type Manifest } from '../../harness/standalone.ts';
import { type Fields } from './objects.ts';

export type Write = { byStranger?: boolean } & (
  | { verb: 'create'; object: Manifest }
  | { verb: 'patch'; object: Manifest; patch: Fields }
  | { verb: 'delete'; object: Manifest }
);

export interface RuleCase {
  rule: string;
  refused: Write;
  accepted: Write;
  /** Absent where the schema refuses first. */
  field?: string;
  says: string;
}

export type Make = (spec?: Fields, metadata?: Fields) => Manifest;

export const create = (object: Manifest): Write => ({ verb: 'create', object });
const stored = (make: Make, name: string): Manifest => make({}, { name, namespace: ZONE_NAMESPACE });
export const patch = (make: Make, name: string, changes: Fields): Write => ({
  verb: 'patch',
  object: stored(make, name),
  patch: changes,
});
export const edit = (make: Make, name: string, spec: Fields): Write => patch(make, name, { spec });
export const remove = (make: Make, name: string): Write => ({ verb: 'delete', object: stored(make, name) });
export const byStranger = (write: Write): Write => ({ ...write, byStranger: true });

export const rule = (
  name: string,
  refused: Write,
  accepted: Write,
  field: string | undefined,
  says: string,
): RuleCase => ({
  rule: `${refused.object.kind} admission refuses ${name}`,
  refused,
  accepted,
  field,
  says,
});

/** For a rule about creating. `vary` makes a spec of the bad value and of the good one. */
export const onCreate =
  (make: Make) =>
  <T>(
    name: string,
    vary: (value: T) => Fields,
    [bad, good]: [T, T],
    field: string | undefined,
    says: string,
  ): RuleCase =>
    rule(name, create(make(vary(bad))), create(make(vary(good))), field, says);

export const as =
  (field: string) =>
  (value: unknown): Fields => ({ [field]: value });
export const times = <T>(length: number, make: (index: number) => T): T[] =>
  Array.from({ length }, (_, index) => make(index));
