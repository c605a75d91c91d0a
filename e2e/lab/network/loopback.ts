import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type AddressInfo, type Server } from 'node:net';

export const LOCALHOST = '127.0.0.1';

export async function listen(server: Server, port = 0, address = LOCALHOST): Promise<number> {
  await once(server.listen(port, address), 'listening');
  return (server.address() as AddressInfo).port;
}

const handedOut = new Set<number>();

/** Below the kernel's ephemeral range, so that no outgoing connection takes it before, or between, its server's runs. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    const probe = createServer();
    try {
      await listen(probe, port);
      await once(probe.close(), 'close');
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    }
  }
}

// Linux answers on all of 127.0.0.0/8. The random start keeps apart labs that run side by side.
let nextAddress = randomInt(100 * 250 * 250, 250 * 250 * 250);

/** A loopback address that no other pod has, so that pods can all listen on the ports in their manifests. */
export function newPodAddress(): string {
  const n = nextAddress++;
  return [127, Math.floor(n / 250 / 250), Math.floor(n / 250) % 250, (n % 250) + 1].join('.');
}
