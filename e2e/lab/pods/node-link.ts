// How an agent's process reaches its node, which lives in the lab's daemon: lines of JSON on one Unix socket.
import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { CommandResult, NodeHost, RunOptions } from '@site-recovery/agent';

type Call =
  | { method: 'run'; command: string; args: readonly string[]; options?: RunOptions }
  | { method: 'stream'; command: string; args: readonly string[] }
  | { method: 'readFile'; path: string }
  | { method: 'writeFile'; path: string; content: string };
type Request = { id: number } & (Call | { method: 'abort' });
type Reply = { id: number; line?: string; result?: unknown; error?: string };

function onMessage<T>(socket: Socket, handle: (message: T) => void): void {
  createInterface({ input: socket })
    .on('line', (line) => line.endsWith('}') && handle(JSON.parse(line) as T))
    .on('error', () => socket.destroy());
}

function send(socket: Socket, message: Request | Reply): void {
  if (socket.writable) socket.write(`${JSON.stringify(message)}\n`);
}

export async function serveNode(socketPath: string, host: NodeHost): Promise<Server> {
  const server = createServer((socket) => {
    const streams = new Map<number, AbortController>();
    const perform = async (request: Request & Call): Promise<unknown> => {
      if (request.method === 'run') return host.run(request.command, request.args, request.options);
      if (request.method === 'readFile') return host.readFile(request.path);
      if (request.method === 'writeFile') return host.writeFile(request.path, request.content);
      const { id, command, args } = request;
      const stream = new AbortController();
      streams.set(id, stream);
      return host
        .stream(command, args, (line) => send(socket, { id, line }), stream.signal)
        .finally(() => streams.delete(id));
    };
    onMessage<Request>(socket, (request) => {
      const { id } = request;
      if (request.method === 'abort') return streams.get(id)?.abort();
      perform(request).then(
        (result) => send(socket, { id, result }),
        (error: Error) => send(socket, { id, error: error.message }),
      );
    });
    socket.on('error', () => undefined).on('close', () => streams.forEach((stream) => stream.abort()));
  });
  await once(server.listen(socketPath), 'listening');
  return server;
}

export function remoteNode(socketPath: string, onLost: () => void): NodeHost {
  const socket = connect(socketPath).on('close', onLost);
  const handlers = new Map<number, (reply: Reply) => void>();
  let lastId = 0;
  onMessage<Reply>(socket, (reply) => handlers.get(reply.id)?.(reply));

  function request<T>(call: Call, onLine?: (line: string) => void): Promise<T> {
    const id = ++lastId;
    send(socket, { id, ...call });
    return new Promise((resolve, reject) => {
      handlers.set(id, ({ line, result, error }) => {
        if (line !== undefined) return onLine?.(line);
        handlers.delete(id);
        if (error === undefined) resolve(result as T);
        else reject(new Error(error));
      });
    });
  }

  return {
    run: (command, args, options) => request<CommandResult>({ method: 'run', command, args, options }),
    readFile: (path) => request({ method: 'readFile', path }),
    writeFile: (path, content) => request({ method: 'writeFile', path, content }),
    async stream(command, args, onLine, signal): Promise<void> {
      if (signal.aborted) return;
      const ended = request<void>({ method: 'stream', command, args }, onLine);
      const id = lastId;
      const abort = (): void => send(socket, { id, method: 'abort' });
      signal.addEventListener('abort', abort);
      await ended.finally(() => signal.removeEventListener('abort', abort));
    },
  };
}
