import { holds, STORED_ANNOTATIONS } from './stored-annotations.ts';

const read = (stored: string) => holds.read({ annotations: { [holds.key]: stored } });

test('a value of the first release, which has no version, reads as one that is written now', () => {
  const hold = { purpose: 'Standby', runStrategy: 'Always' } as const;
  expect([read('{"purpose":"Standby","runStrategy":"Always"}'), read(holds.write(hold))]).toEqual([hold, hold]);
  expect(JSON.parse(holds.write(hold))).toEqual({ ...hold, version: 1 });
  expect(holds.read({})).toBeUndefined();
});

test.each([
  ['{"version":2}', 'is of version 2, and this release reads 1'],
  ['{"purpose', 'is not JSON'],
  ['null', 'is not a JSON object'],
  ['[]', 'is not a JSON object'],
])('%s is refused, with the name of its annotation', (stored, cause) => {
  expect(() => read(stored)).toThrow(`annotation ${holds.key} ${cause}`);
});

test('no schema has a field that would hide the version', () => {
  expect(STORED_ANNOTATIONS.filter(({ schema }) => 'version' in schema.properties)).toEqual([]);
});
