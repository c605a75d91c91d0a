import { connect, createServer, type Socket } from 'node:net';
import { listen, LOCALHOST } from './loopback.ts';

/**
 * The path from the manager cluster to a site's API server. While it is cut nothing is answered or refused, and
 * connections that lived through a cut are reset when it heals, so that no old request arrives late.
 */
export class Route {
  private open = true;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true }, (client) => this.accept(client));

  constructor(private readonly targetPort: number) {}

  listen(address = LOCALHOST): Promise<number> {
    return listen(this.server, 0, address);
  }

  setOpen(open: boolean): void {
    if (open === this.open) return;
    this.open = open;
    for (const socket of this.sockets) {
      if (open) socket.destroy();
      else socket.unpipe().resume();
    }
  }

  close(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(client: Socket): void {
    this.track(client);
    if (!this.open) return void client.resume();
    const upstream = this.track(connect({ host: LOCALHOST, port: this.targetPort, noDelay: true }));
    client.pipe(upstream).pipe(client);
    client.on('close', () => upstream.destroy());
    upstream.on('close', () => {
      if (this.open) client.end();
    });
  }

  private track(socket: Socket): Socket {
    this.sockets.add(socket);
    return socket.on('error', () => undefined).on('close', () => this.sockets.delete(socket));
  }
}
