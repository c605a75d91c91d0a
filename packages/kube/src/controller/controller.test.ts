import { Cache } from '../cache/cache.ts';
import { KubeClient } from '../client/client.ts';
import { ApiError } from '../client/errors.ts';
import { until } from '../client/scripted-server.fixture.ts';
import { pods } from '../objects/built-in.ts';
import { createLogger } from '../program/log.ts';
import { Controller } from './controller.ts';

let stop: AbortController;
let seen: string[];
let failures: { level: string; key: string; retryMs: number }[];
let finish: Map<string, () => void>;

const blocked = (key: string) => new Promise<void>((resolve) => finish.set(key, resolve));
const count = (key: string) => seen.filter((other) => other === key).length;

function controllerOf(reconcile: (key: string) => any, options = {}) {
  const log = createLogger('test', { write: (line) => failures.push(JSON.parse(line)) });
  log.level = 'debug';
  const record = async (key: string) => {
    seen.push(key);
    return reconcile(key);
  };
  return new Controller({ name: 'test', log, reconcile: record, ...options });
}

function start(controller: Controller, ...keys: string[]) {
  for (const key of keys) controller.add(key);
  return controller.run(stop.signal);
}

beforeEach(() => {
  stop = new AbortController();
  seen = [];
  failures = [];
  finish = new Map();
});
afterEach(() => stop.abort());

test('adds of a waiting key merge, and keys are served in order', async () => {
  void start(
    controllerOf(() => {}, { concurrency: 1 }),
    'a',
    'b',
    'a',
    'a',
    'last',
  );
  await until(() => count('last'));
  expect(seen).toEqual(['a', 'b', 'last']);
});

test('a low key waits for all others, unless it is added again at a higher priority', async () => {
  const low = new Set(['a', 'b', 'c']);
  const controller = controllerOf(() => {}, { concurrency: 1, priorityOf: (key) => (low.has(key) ? 'low' : 'normal') });
  for (const key of ['a', 'b', 'c', 'urgent']) controller.add(key);
  low.delete('c');
  low.add('urgent');
  void start(controller, 'c', 'urgent');
  await until(() => count('b'));
  expect(seen).toEqual(['urgent', 'c', 'a', 'b']);
});

test('a key is never in two workers, and adds made meanwhile give one more turn', async () => {
  const controller = controllerOf((key) => (key === 'a' && count('a') === 1 ? blocked(key) : undefined));
  void start(controller, 'a');
  await until(() => count('a'));
  for (const key of ['a', 'a', 'other']) controller.add(key);
  await until(() => count('other'));
  expect(count('a')).toBe(1);
  finish.get('a')();
  await until(() => count('a') > 1);
  controller.add('last');
  await until(() => count('last'));
  expect(seen).toEqual(['a', 'other', 'a', 'last']);
});

test('no more keys run at once than the concurrency allows', async () => {
  void start(controllerOf(blocked, { concurrency: 2 }), 'a', 'b', 'c');
  await until(() => seen.length >= 2);
  expect(seen).toEqual(['a', 'b']);
  finish.get('b')();
  await until(() => count('c'));
});

test('each key backs off on its own, up to the ceiling, and afresh after a success', async () => {
  const fails = { a: [1, 2, 3, 5], b: [1] };
  const controller = controllerOf((key) => fails[key].includes(count(key)) && Promise.reject(new Error('no')), {
    maxBackoffMs: 250,
  });
  void start(controller, 'a');
  await until(() => count('a') === 2);
  controller.add('b');
  await until(() => count('a') === 4);
  controller.add('a');
  await until(() => failures.length === 5);
  const delays = (key: string) => failures.filter((failure) => failure.key === key).map(({ retryMs }) => retryMs);
  expect([delays('a'), delays('b')]).toEqual([[100, 200, 250, 100], [100]]);
});

test('conflicts are retried quickly and quietly until they persist', async () => {
  void start(
    controllerOf(() => Promise.reject(new ApiError(409, { reason: 'Conflict' })), { maxBackoffMs: 20 }),
    'a',
  );
  await until(() => failures.length >= 6);
  expect(failures[0].retryMs).toBe(10);
  expect(failures.slice(0, 6).map(({ level }) => level)).toEqual([...Array(5).fill('debug'), 'warn']);
});

test('the earliest requeue wins, and a very distant one does not fire at once', async () => {
  const controller = controllerOf((key) => ({ requeueAfterMs: key === 'soon' ? 5 : 2 ** 40 }));
  controller.addAfter('soon', 3_600_000);
  void start(controller, 'distant', 'soon');
  await until(() => count('soon') >= 4);
  expect(count('distant')).toBe(1);
});

test('watching a cache queues what it holds, and both the old and the new owner of what changes', async () => {
  const cache = new Cache(new KubeClient(), pods);
  const put = (name, version, owner) =>
    cache.put({ metadata: { name, resourceVersion: version, labels: { owner } } } as any);
  put('p', '1', 'first');
  void start(controllerOf(() => {}).watch(cache, ({ metadata }) => metadata.labels.owner));
  await until(() => count('first'));
  put('p', '2', 'second');
  await until(() => seen.length === 3);
  expect(seen.toSorted()).toEqual(['first', 'first', 'second']);
});

test('stopping waits for the reconcile in flight and starts no other', async () => {
  const stopped = start(controllerOf(blocked, { concurrency: 1 }), 'a', 'b').then(() => seen.push('stopped'));
  await until(() => count('a'));
  stop.abort();
  await new Promise(setImmediate);
  seen.push('finishing');
  finish.get('a')();
  await stopped;
  expect(seen).toEqual(['a', 'finishing', 'stopped']);
});
