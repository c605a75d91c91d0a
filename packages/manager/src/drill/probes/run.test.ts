import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { afterEach, expect, test } from '@jest/globals';
import { reachOf } from './pod.ts';
import { encodeTargets, MAX_ERROR_LENGTH, MAX_TARGETS_PER_POD } from './protocol.ts';
import { probeTarget } from './run.ts';

let server: Server | undefined;
afterEach(() => void server?.close().closeAllConnections());

async function serve(listener: RequestListener) {
  server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { type: 'http' as const, host: '127.0.0.1', port: (server.address() as any).port, timeoutMs: 0 };
}

test('an http probe tries again until the status is the expected one', async () => {
  const statuses = [503, 200];
  const target = await serve((_request, response) => response.writeHead(statuses.shift()!).end());
  expect(await probeTarget({ ...target, timeoutMs: 60_000 })).toEqual({
    attempts: 2,
    milliseconds: expect.any(Number),
  });
});

test('an endpoint is only ever a path on the VM, and a redirect is not followed', async () => {
  const paths: unknown[] = [];
  const target = await serve((request, response) =>
    response.writeHead(302, { location: `/${paths.push(request.url)}` }).end(),
  );
  expect((await probeTarget({ ...target, endpoint: 'a b/é?q=%20\r\nX: 1' })).error).toBe('answered 302, not 200');
  expect(paths).toEqual(['/a%20b/%C3%A9?q=%20%0D%0AX:%201']);
});

test('a server that never answers passes tcp and fails http, and one that is gone fails tcp', async () => {
  const target = await serve(() => {});
  expect((await probeTarget({ ...target, type: 'tcp' })).error).toBeUndefined();
  expect(await probeTarget(target)).toMatchObject({ attempts: 1, error: 'no answer' });
  server!.close().closeAllConnections();
  expect((await probeTarget({ ...target, type: 'tcp' })).error).toContain('ECONNREFUSED');
});

test("a copy with no address fails, instead of the probe's own pod being probed", async () => {
  const target = await serve((_request, response) => response.end());
  expect((await probeTarget({ ...target, host: '' })).error).toBe('the copy has no IP address');
});

test('the longest report fits a termination message', () => {
  const outcome = { attempts: 9999, milliseconds: 999_999, error: 'e'.repeat(MAX_ERROR_LENGTH) };
  expect(JSON.stringify(Array(MAX_TARGETS_PER_POD).fill(outcome)).length).toBeLessThan(4096);
});

test('kubelet finds nothing to expand in an endpoint', () => {
  const targets: any = [{ endpoint: '/$(HOME)/$$' }];
  expect(encodeTargets(targets)).not.toContain('$');
  expect(JSON.parse(encodeTargets(targets))).toEqual(targets);
});

test('a copy is probed on the pod network if it has one, and otherwise on a secondary one', () => {
  const spec = {
    networks: [
      { name: 'lan', multus: { networkName: 'bubble' } },
      { name: 'default', pod: {} },
    ],
  };
  const interfaces = [
    { ipAddress: '172.17.0.1' },
    { name: 'lan', ipAddress: '192.0.2.1' },
    { name: 'default', ipAddress: '10.0.0.1' },
  ];
  expect(reachOf({ spec, status: { interfaces } } as any)).toEqual({ address: '10.0.0.1' });
  expect(reachOf({ spec, status: { interfaces: interfaces.slice(0, 2) } } as any)).toEqual({
    address: '192.0.2.1',
    network: 'bubble',
  });
});
