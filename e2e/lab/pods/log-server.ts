import { createServer } from 'node:https';
import type { KeyPair } from '../control-plane/credentials.ts';
import { listen } from '../network/loopback.ts';
import type { Kubelet } from './kubelet.ts';

/** The part of kubelet's API that `kubectl logs` needs, without `--follow`. Resolves to its port. */
export function serveLogs(kubelet: Kubelet, serving: KeyPair): Promise<number> {
  const server = createServer(serving, (request, response) => {
    const { pathname, searchParams } = new URL(request.url ?? '', 'https://kubelet');
    const [, verb, namespace, pod] = pathname.split('/');
    const run = verb === 'containerLogs' ? kubelet.runs.get(`${namespace}/${pod}`) : undefined;
    if (!run) return void response.writeHead(404).end();
    const lines = run.output().split(/(?<=\n)/);
    const tail = lines.slice(Math.max(0, lines.length - Number(searchParams.get('tailLines') ?? Infinity)));
    response.end(Buffer.from(tail.join('')).subarray(0, Number(searchParams.get('limitBytes') ?? Infinity)));
  });
  return listen(server);
}
