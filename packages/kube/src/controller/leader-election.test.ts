import { ScriptedServer, until } from '../client/scripted-server.fixture.ts';
import { silentLogger } from '../program/log.ts';
import { LeaderElection } from './leader-election.ts';

let server: ScriptedServer;
let stop: AbortController;
let lease: any;

const candidate = (identity: string, timing = {}) =>
  new LeaderElection({
    client: server.client(),
    log: silentLogger,
    name: 'lock',
    namespace: 'dr',
    identity,
    leaseSeconds: 3600,
    retryMs: 100,
    ...timing,
  });

beforeEach(async () => {
  server = await new ScriptedServer().start();
  stop = new AbortController();
  lease = undefined;
  server.answer = ({ method, body, reply }: any) => {
    if (method === 'GET') return reply(lease ? 200 : 404, lease ?? {});
    if (body.metadata.resourceVersion !== lease?.metadata.resourceVersion) return reply(409, { message: 'stale' });
    lease = { ...body, metadata: { ...body.metadata, resourceVersion: `${server.calls.length}` } };
    reply(200, lease);
  };
});
afterEach(() => {
  stop.abort();
  server.stop();
});

test('of several candidates exactly one leads', async () => {
  const outcomes = Promise.all(['a', 'b', 'c'].map((name) => candidate(name).acquire(stop.signal)));
  await until(() => server.calls.length >= 10);
  stop.abort();
  expect((await outcomes).filter(Boolean)).toHaveLength(1);
  expect(lease.spec.renewTime).toMatch(/\.\d{6}Z$/);
});

test('a restarted container takes its own lease back without waiting', async () => {
  await candidate('a').acquire(stop.signal);
  expect(await candidate('a').acquire(stop.signal)).toBe(true);
  expect([server.calls.length, lease.spec.leaseTransitions]).toEqual([4, 0]);
});

test('a released lease passes on without waiting for it to expire', async () => {
  const leader = candidate('a', { retryMs: 60_000 });
  await leader.acquire(stop.signal);
  await leader.hold(AbortSignal.abort());
  await candidate('b').acquire(stop.signal);
  expect(lease.spec).toMatchObject({ holderIdentity: 'b', leaseTransitions: 1 });
});

test("a silent leader's lease expires by our clock, whatever time it wrote", async () => {
  lease = {
    metadata: { name: 'lock', namespace: 'dr' },
    spec: { holderIdentity: 'a', leaseDurationSeconds: 0.2, renewTime: '2999-01-01T00:00:00.000000Z' },
  };
  await candidate('b').acquire(stop.signal);
  expect(lease.spec.holderIdentity).toBe('b');
  expect(server.calls.slice(0, 2).map(({ method }) => method)).toEqual(['GET', 'GET']);
});

test('a leader renews its lease, and gives up when it finds another holder', async () => {
  const leader = candidate('a');
  await leader.acquire(stop.signal);
  const held = leader.hold(stop.signal);
  await until(() => lease.spec.renewTime !== lease.spec.acquireTime);
  lease = { metadata: { ...lease.metadata, resourceVersion: 'taken' }, spec: { ...lease.spec, holderIdentity: 'b' } };
  await expect(held).rejects.toThrow('lost the lease lock to b');
});

test('a leader that cannot reach the server gives up at its deadline', async () => {
  const leader = candidate('a', { renewDeadlineMs: 600 });
  await leader.acquire(stop.signal);
  server.answer = () => {};
  await expect(leader.hold(stop.signal)).rejects.toThrow('not renewed for 600 ms');
});
