import { createServer as createHttpServer } from 'node:http';
import { createServer, type Server } from 'node:net';

function httpServer(): Server {
  return createHttpServer(({ url = '' }, response) => {
    response.writeHead(Number(/^\/status\/([2-5]\d\d)$/.exec(url)?.[1] ?? 200), { connection: 'close' }).end();
  });
}

/** Listens as `tcp:5432,http:8080` says. HTTP answers 200, or NNN for the path /status/NNN. */
export function serveGuestPorts(list: string, address: string, onError: (error: Error) => void): Server[] {
  return [...list.matchAll(/(tcp|http):(\d{1,5})/g)]
    .filter(([, , port]) => Number(port) < 2 ** 16)
    .map(([, protocol, port]) => {
      const server = protocol === 'http' ? httpServer() : createServer((socket) => socket.on('error', onError).end());
      return server.on('error', onError).listen(Number(port), address);
    });
}
