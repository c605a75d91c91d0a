import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import type { TLSSocket } from 'node:tls';
import { ApiError, errorMessage } from '@site-recovery/kube';
import type { KeyPair } from '../control-plane/credentials.ts';
import { listen } from '../network/loopback.ts';

export interface Call {
  method: string;
  path: string;
  body: unknown;
  /** The caller showed the lab's certificate, as the aggregation layer and virt-api do. */
  trusted: boolean;
}

export const refusal = (code: number, message: string): ApiError => new ApiError(code, { message });

/** Answers 202 where `answer` returns nothing, and with a Status where it throws. Resolves to the port. */
export function serveJson(serving: KeyPair, answer: (call: Call) => Promise<object | void>): Promise<number> {
  const options = { ...serving, ca: serving.cert, requestCert: true, rejectUnauthorized: false };
  const server = createServer(options, (request, response) => {
    const send = (code: number, body: object): unknown =>
      response.writeHead(code, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    const [path = ''] = (request.url ?? '').split('?');
    const call = { method: request.method ?? '', path, trusted: (request.socket as TLSSocket).authorized };
    text(request)
      .then((body) => answer({ ...call, body: JSON.parse(body || '{}') }))
      .then((body) => (body ? send(200, body) : response.writeHead(202).end()))
      .catch((error: unknown) => {
        const code = error instanceof ApiError ? error.code : 500;
        send(code, { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message: errorMessage(error) });
      });
  });
  // The API server does not repeat a POST on a connection that was closed under it.
  server.keepAliveTimeout = 0;
  return listen(server);
}
