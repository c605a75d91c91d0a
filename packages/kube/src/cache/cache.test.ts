import { type Call, ScriptedServer, until } from '../client/scripted-server.fixture.ts';
import { pods } from '../objects/built-in.ts';
import { createLogger } from '../program/log.ts';
import { Cache } from './cache.ts';

const pod = (name: string, version: number, app = 'web'): any => ({
  metadata: { name, namespace: 'shop', uid: name, resourceVersion: `${version}`, labels: { app } },
});

let server: ScriptedServer;
let stop: AbortController;
let listed: { version: number; items: object[] };
let changes: string[];
let logged: string[];

const watches = () => server.calls.filter(({ query }) => query.watch);
const lists = () => server.calls.filter(({ method, query }) => method === 'GET' && !query.watch);
const emit = (type: string, object: object) =>
  watches()
    .at(-1)
    .response.write(`${JSON.stringify({ type, object })}\n`);

function serve({ method, query, response, reply, body }: Call) {
  if (method !== 'GET') reply(200, body);
  else if (query.watch) response.writeHead(200).flushHeaders();
  else reply(200, { metadata: { resourceVersion: `${listed.version}` }, items: listed.items });
}

function startCache(options = {}) {
  const client = server.client();
  const log = createLogger('test', { write: (line) => logged.push(JSON.parse(line).msg) });
  const cache = new Cache(client, pods, { log, ...options });
  cache.onChange((object, old) => {
    changes.push(
      `${(object ?? old).metadata.name} ${old?.metadata.resourceVersion ?? '-'}>${object?.metadata.resourceVersion ?? '-'}`,
    );
  });
  void cache.run(stop.signal);
  return { cache, client };
}

async function watching(options = {}) {
  const started = startCache(options);
  await until(() => watches().length > 0);
  return started;
}

beforeEach(async () => {
  server = await new ScriptedServer().start();
  server.answer = serve;
  stop = new AbortController();
  listed = { version: 10, items: [pod('a', 5)] };
  changes = [];
  logged = [];
});
afterEach(() => {
  stop.abort();
  server.stop();
});

test('the cache and its indexes follow additions, changes and deletions', async () => {
  const { cache } = await watching({ indexes: { app: ({ metadata }) => metadata.labels.app } });
  emit('ADDED', pod('b', 11));
  emit('ADDED', pod('c', 12));
  emit('MODIFIED', pod('a', 13, 'db'));
  emit('DELETED', pod('b', 14));
  await until(() => changes.length === 5);
  expect(changes).toEqual(['a ->5', 'b ->11', 'c ->12', 'a 5>13', 'b 11>-']);
  expect(cache.byIndex('app', 'web')).toEqual([cache.get('shop/c')]);
  expect(cache.byIndex('app', 'db')).toEqual([cache.get({ namespace: 'shop', name: 'a' })]);
});

test('a change of spec is an addition, a new generation, a namesake or a deletion', async () => {
  const { cache } = await watching();
  const heard = [];
  cache.onSpecChange((object) => heard.push(object?.metadata.resourceVersion));
  const at = (version: number, generation: number, uid = 'b') => ({
    metadata: { ...pod('b', version).metadata, generation, uid },
  });
  emit('ADDED', at(11, 1));
  emit('MODIFIED', at(12, 1));
  emit('MODIFIED', at(13, 2));
  await until(() => changes.length === 4);
  listed = { version: 30, items: [pod('a', 5), at(20, 2, 'another')] };
  emit('ERROR', { code: 410, reason: 'Expired', message: 'too old' });
  await until(() => watches().length === 2);
  emit('DELETED', at(31, 2, 'another'));
  await until(() => changes.length === 6);
  expect(heard).toEqual(['11', '13', '20', undefined]);
});

test('an index has a value for as long as some object does', async () => {
  const { cache } = await watching({ indexes: { app: ({ metadata }) => metadata.labels.app } });
  const found = () => ['web', 'db'].filter((app) => cache.hasAny('app', app));
  expect(found()).toEqual(['web']);
  emit('MODIFIED', pod('a', 11, 'db'));
  await until(() => changes.length === 2);
  expect(found()).toEqual(['db']);
});

test('an event that arrives a byte at a time is read whole', async () => {
  const { cache } = await watching();
  const line = Buffer.from(`${JSON.stringify({ type: 'ADDED', object: pod('b', 11, 'größe') })}\n`);
  for (const byte of line) watches()[0].response.write(Buffer.of(byte));
  await until(() => cache.size === 2);
  expect(cache.get('shop/b').metadata.labels.app).toBe('größe');
});

test('objects lose their managedFields and pass through the transform', async () => {
  listed.items = [{ metadata: { ...pod('a', 5).metadata, managedFields: [{}] }, spec: {} }];
  const { cache } = await watching({ transform: (object) => ({ ...object, spec: undefined }) });
  expect(cache.list()).toEqual([{ apiVersion: 'v1', kind: 'Pod', ...pod('a', 5) }]);
});

test('selectors and metadata-only mode apply to both the list and the watch', async () => {
  await watching({
    namespace: 'shop',
    labelSelector: 'app',
    fieldSelector: { 'spec.nodeName': 'n' },
    metadataOnly: true,
  });
  for (const call of server.calls) {
    expect(call.path).toBe('/api/v1/namespaces/shop/pods');
    expect(call.query).toMatchObject({ labelSelector: 'app', fieldSelector: 'spec.nodeName=n' });
    expect(call.headers.accept).toContain('as=PartialObjectMetadata');
  }
});

test('a listener or index that throws stops neither the watch nor the other listeners', async () => {
  const { cache } = await watching({ indexes: { node: ({ spec }) => spec.nodeName } });
  cache.onChange(() => JSON.parse('{'));
  emit('ADDED', pod('b', 11));
  emit('ADDED', pod('c', 12));
  await until(() => changes.length === 3);
  expect(new Set(logged)).toEqual(new Set(['cache index node failed', 'cache listener failed']));
  expect(watches()).toHaveLength(1);
});

describe('recovery', () => {
  test('a watch that ends resumes from its last bookmark, with no list and no loss of health', async () => {
    const { cache } = await watching();
    const health = [];
    cache.onHealthChange((healthy) => health.push(healthy));
    emit('BOOKMARK', { metadata: { resourceVersion: '42' } });
    watches()[0].response.end();
    await until(() => watches().length === 2);
    expect(watches()[1].query).toMatchObject({ resourceVersion: '42', allowWatchBookmarks: 'true' });
    expect([lists().length, cache.size, health]).toEqual([1, 1, []]);
  });

  test('a 410 leads to a new list, which announces only what changed, deletions included', async () => {
    listed.items.push(pod('same', 6));
    await watching();
    listed = { version: 30, items: [pod('same', 6), pod('b', 20)] };
    emit('ERROR', { code: 410, reason: 'Expired', message: 'too old' });
    await until(() => watches().length === 2);
    expect(changes.slice(2)).toEqual(['a 5>-', 'b ->20']);
    expect(watches()[1].query.resourceVersion).toBe('30');
  });

  test('while the server is away the cache is unhealthy and keeps its objects, and says so once', async () => {
    const { cache } = await watching();
    server.answer = ({ reply }) => reply(503, { message: 'starting' });
    watches()[0].response.end();
    await until(() => lists().length >= 3);
    expect([cache.healthy, cache.size]).toEqual([false, 1]);
    server.answer = serve;
    await until(() => logged.length === 2);
    expect([cache.healthy, logged]).toEqual([true, ['watch interrupted', 'watch restored']]);
  });

  test('a connection that goes silent is noticed and replaced', async () => {
    const { cache } = await watching({ watchSeconds: 0.2 });
    const health = [];
    cache.onHealthChange((healthy) => health.push(healthy));
    await until(() => health.length >= 2);
    expect(health.slice(0, 2)).toEqual([false, true]);
    expect(lists()).toHaveLength(1);
  });

  test.each([false, true])('a kind with no CRD yet is awaited quietly (optional: %s)', async (optional) => {
    server.answer = ({ response }) => response.writeHead(404).end('404 page not found');
    const { cache } = startCache({ optional });
    await until(() => lists().length >= 2);
    expect(cache.hasSynced).toBe(optional);
    server.answer = serve;
    await until(() => cache.size === 1);
    expect(logged).toEqual([]);
  });

  test('a renewed token is used for the next watch, with no new list', async () => {
    const { client, cache } = await watching();

    client.renew(server.kubeConfig({ token: 'second' }));
    watches()[0].response.end();
    await until(() => watches().length === 2);
    expect(watches()[1].headers.authorization).toBe('Bearer second');
    expect([lists().length, cache.healthy]).toEqual([1, true]);
  });

  test('a client pointed at another server takes its caches along, even to lower versions', async () => {
    const { client } = await watching();
    listed = { version: 3, items: [pod('a', 2)] };
    client.reconfigure(server.kubeConfig({ token: 'second' }));
    await until(() => watches().length === 2);
    expect(changes).toEqual(['a ->5', 'a 5>2']);
    expect(watches()[1].headers.authorization).toBe('Bearer second');
  });
});

describe('our own writes', () => {
  test('a write shows at once, and the watch catching up neither undoes nor repeats it', async () => {
    const { cache, client } = await watching();
    await client.replace(pods, pod('a', 12));
    expect(cache.get('shop/a').metadata.resourceVersion).toBe('12');
    for (const version of [11, 12, 13]) emit('MODIFIED', pod('a', version));
    await until(() => changes.length >= 3);
    expect(changes).toEqual(['a ->5', 'a 5>12', 'a 12>13']);
  });

  test('a late answer neither moves an object backwards nor brings back a deleted one', async () => {
    const { cache } = await watching();
    emit('DELETED', pod('a', 12));
    await until(() => cache.size === 0);
    cache.put(pod('a', 11));
    cache.put(pod('b', 15));
    cache.put(pod('b', 14));
    expect(changes).toEqual(['a ->5', 'a 5>-', 'b ->15']);
  });

  test('a write made during a list outlives that list', async () => {
    server.answer = () => {};
    const { cache } = startCache();
    await until(() => lists().length === 1);
    cache.put(pod('b', 11));
    serve(lists()[0]);
    await cache.synced;
    expect(cache.size).toBe(2);
  });

  test('dry runs and objects outside the selection stay out', async () => {
    const { client } = await watching({ labelSelector: { app: 'web' } });
    await client.create(pods, pod('dry', 11), { dryRun: true });
    await client.create(pods, pod('other', 12, 'db'));
    await client.replace(pods, pod('a', 13, 'db'));
    expect(changes).toEqual(['a ->5', 'a 5>-']);
  });
});
