import { createServer, request } from 'node:https';
import type { ClusterAddress } from '@site-recovery/manifests';
import { servingCertificate } from '../control-plane/credentials.ts';
import { listen, LOCALHOST } from './loopback.ts';

export interface OldApiServer {
  address: ClusterAddress;
  /** The Authorization header of each request so far. */
  credentialsSeen: string[];
  close(): void;
}

/** Passes everything on to a real API server, except that it gives an older version than the lab can run. */
export async function startOldApiServer(real: ClusterAddress, gitVersion: string): Promise<OldApiServer> {
  const pair = await servingCertificate();
  const ca = Buffer.from(real['certificate-authority-data'] ?? '', 'base64');
  const credentialsSeen: string[] = [];
  const server = createServer(pair, (incoming, outgoing) => {
    const { method, url = '', headers } = incoming;
    credentialsSeen.push(headers.authorization ?? '');
    if (url === '/version') return void outgoing.end(JSON.stringify({ gitVersion }));
    const upstream = request(real.server + url, { method, headers, ca }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    incoming.pipe(upstream.on('error', () => outgoing.destroy()));
  });
  const port = await listen(server);
  return {
    address: { server: `https://${LOCALHOST}:${port}`, 'certificate-authority-data': btoa(pair.cert) },
    credentialsSeen,
    close: () => server.close().closeAllConnections(),
  };
}
