import { currentSlot, MIGRATED_MARK, slotLabel, slotNumberOf } from './slots.ts';

test.each([
  ['neither has a file system', [undefined, undefined], false, 0],
  ['only the first has one, whatever its mark', [0, undefined], true, 0],
  ['only the second has one, whatever its mark', [undefined, 1], true, 1],
  ['a migration to the second was cut short', [0, 1], false, 0],
  ['a migration to the second has finished', [0, 1], true, 1],
  ['a migration back was cut short', [2, 1], false, 1],
  ['a migration back has finished', [2, 1], true, 0],
] as const)('the slot that has the state, if %s', (_when, ages, isMarked, slot) => {
  expect(currentSlot(ages, isMarked)).toBe(slot);
});

test("labels count from kubelet's, which is none", () => {
  expect([slotLabel(12), slotNumberOf('state-12'), slotNumberOf('')]).toEqual(['state-12', 12, 0]);
});

test("the mark is KubeVirt's", () => expect(MIGRATED_MARK).toBe('/meta/migrated'));
