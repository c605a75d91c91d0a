import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';

export interface Endpoint {
  host: string;
  port: number;
}

/** Says where a Service's or a node's address really is, or undefined when nothing is behind it. */
export type Resolver = (destination: Endpoint) => Endpoint | undefined;

export interface EgressProxy {
  /** Resolves, once the API server has let go of them, to how many there were. */
  closeConnections(): Promise<number>;
}

/** An API server sends its calls to Services and kubelets here, as HTTP CONNECT. It does the job of kube-proxy. */
export async function startEgressProxy(socketPath: string, resolve: Resolver): Promise<EgressProxy> {
  const open = new Set<Duplex>();
  const server = createServer().on('connect', (request, client) => {
    open.add(client);
    client.on('error', () => undefined).on('close', () => open.delete(client));
    const [host = '', port] = (request.url ?? '').split(':');
    const endpoint = resolve({ host, port: Number(port) });
    const refuse = (): unknown => client.end('HTTP/1.1 503 No endpoints available\r\nContent-Length: 0\r\n\r\n');
    if (!endpoint) return void refuse();
    const upstream = connect({ ...endpoint, noDelay: true }, () => {
      upstream.off('error', refuse).on('error', () => client.destroy());
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client.pipe(upstream).pipe(client);
    }).on('error', refuse);
    client.on('close', () => upstream.destroy());
  });
  await once(server.listen(socketPath), 'listening');
  const close = (client: Duplex): Promise<unknown> =>
    new Promise((closed) => client.unpipe().resume().once('close', closed).end());
  return { closeConnections: async () => (await Promise.all([...open].map(close))).length };
}

export function egressConfiguration(socketPath: string): object {
  const connection = { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: socketPath } } };
  return {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection }],
  };
}
