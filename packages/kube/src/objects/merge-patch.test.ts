import fc from 'fast-check';
import { jsonEqual, mergePatchBetween } from './merge-patch.ts';

const isMap = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);

function merge(target, patch) {
  if (!isMap(patch)) return patch;
  const result = new Map(Object.entries(isMap(target) ? target : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) result.delete(key);
    else result.set(key, merge(result.get(key), value));
  }
  return Object.fromEntries(result);
}

const { map } = fc.letrec((tie) => ({
  map: fc.dictionary(fc.constantFrom('a', 'b', 'toString'), tie('value'), { noNullPrototype: true }),
  value: fc.oneof({ maxDepth: 3 }, fc.constantFrom(0, 1, '', false), fc.array(fc.nat(1), { maxLength: 2 }), tie('map')),
}));

test('applying the patch between any two objects gives the second', () => {
  const property = fc.property(map, map, (from, to) => {
    expect(merge(from, mergePatchBetween(from, to) ?? {})).toEqual(to);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('the patch holds only what changed', () => {
  expect(mergePatchBetween({ a: { b: 1, c: 2 }, d: [1], e: 1 }, { a: { b: 1, c: 3 }, d: [1] })).toEqual({
    a: { c: 3 },
    e: null,
  });
});

test('key order and undefined fields make no patch, inside lists too', () => {
  expect(
    mergePatchBetween({ list: [{ a: 1, b: 2 }] }, { list: [{ b: 2, a: 1, c: undefined }], d: undefined }),
  ).toBeUndefined();
  expect(jsonEqual([1, 2], [2, 1])).toBe(false);
});
