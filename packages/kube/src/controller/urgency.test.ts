import { jest } from '@jest/globals';
import { WorkQueue } from './queue.ts';
import { Urgency } from './urgency.ts';

let urgency: Urgency;
let queue: WorkQueue;
let taken: string[];

const steps = (count: number): void => Array.from({ length: count }).forEach(() => urgency.noteStep());

beforeEach(() => {
  jest.useFakeTimers();
  urgency = new Urgency();
  taken = [];
  queue = new WorkQueue(
    (key) => (key.startsWith('low') ? 'low' : 'normal'),
    () => urgency.lowWorkGapMs,
  );
  for (let worker = 0; worker < 8; worker++) void queue.take().then((key) => key && taken.push(key));
});
afterEach(() => {
  queue.close();
  jest.useRealTimers();
});

async function add(keys: string[], thenMs = 0): Promise<void> {
  for (const key of keys) queue.add(key);
  await jest.advanceTimersByTimeAsync(thenMs);
}

test('a few urgent steps, or many that are far apart, delay nothing', async () => {
  for (let round = 0; round < 3; round++) {
    jest.advanceTimersByTime(500);
    steps(19);
  }
  await add(['low1', 'low2', 'low3']);
  expect(taken).toEqual(['low1', 'low2', 'low3']);
});

test('in a burst low work trickles, other work does not wait behind it, and the rest follows the burst', async () => {
  steps(20);
  await add(['low1', 'low2', 'low3', 'low4', 'low5']);
  await add(['normal1', 'normal2']);
  expect(taken).toEqual(['low1', 'normal1', 'normal2']);
  await add([], 250);
  expect(taken.slice(3)).toEqual(['low2']);
  await add([], 250);
  expect(taken.slice(3)).toEqual(['low2', 'low3', 'low4', 'low5']);
});

test('a burst outlasts the pause that its steps announce, and no more', async () => {
  for (let step = 0; step < 20; step++) urgency.noteStep(5000);
  await add([], 4999);
  expect(urgency.lowWorkGapMs).toBe(250);
  await add([], 1);
  expect(urgency.lowWorkGapMs).toBe(0);
});

test('a summary gathers for longer only in a burst', async () => {
  steps(19);
  expect(urgency.gatherMs(100)).toBe(100);
  steps(1);
  expect(urgency.gatherMs(100)).toBe(500);
  await add([], 500);
  expect(urgency.gatherMs(100)).toBe(100);
});

test('a burst that never ends starves nothing', async () => {
  steps(20);
  await add(['low1', 'low2', 'low3']);
  for (let tick = 0; tick < 5; tick++) {
    steps(1);
    await add([], 100);
  }
  expect([urgency.lowWorkGapMs, taken]).toEqual([250, ['low1', 'low2', 'low3']]);
});
