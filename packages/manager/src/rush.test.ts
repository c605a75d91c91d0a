import { expect, test } from '@jest/globals';
import { Rush } from './rush.ts';

function rushOf(moves: number, everyMs: number) {
  const clock = { now: 0 };
  const rush = new Rush(() => clock.now);
  for (let move = 0; move < moves; move++, clock.now += everyMs) rush.noteMove();
  return { rush, clock };
}

test('neither a small group nor a steady trickle holds anything back', () => {
  expect(rushOf(10, 1).rush.isOn).toBe(false);
  expect(rushOf(1000, 100).rush.isOn).toBe(false);
});

test('a burst is a rush, until a second after it ends', () => {
  const { rush, clock } = rushOf(100, 5);
  expect(rush.isOn).toBe(true);
  clock.now += 1000;
  expect(rush.isOn).toBe(false);
});

test('a rush goes on while its moves slow down', () => {
  const { rush, clock } = rushOf(100, 5);
  for (let move = 0; move < 30; move++, clock.now += 200) rush.noteMove();
  expect(rush.isOn).toBe(true);
});

test('status is not held back for more than a minute, however long the moves go on', () => {
  expect(rushOf(5000, 10).rush.isOn).toBe(true);
  expect(rushOf(7000, 10).rush.isOn).toBe(false);
});
