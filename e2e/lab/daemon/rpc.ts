import { once } from 'node:events';
import { createServer, request, type IncomingMessage, type Server } from 'node:http';
import { json } from 'node:stream/consumers';

type Reply = { result?: unknown; error?: string };
type Method = (...args: unknown[]) => unknown;

/** Serves the methods of an object on a Unix socket, with JSON for arguments and results. */
export async function serve(socketPath: string, methods: object): Promise<Server> {
  const answer = async (call: IncomingMessage): Promise<Reply> => {
    try {
      const name = call.url?.slice(1) ?? '';
      const method = Object.hasOwn(methods, name) ? (methods as Record<string, Method>)[name] : undefined;
      if (!method) throw new Error(`The lab has no control named ${name}`);
      const args = (await json(call)) as unknown[];
      return { result: await method(...args.map((argument) => argument ?? undefined)) };
    } catch (error) {
      return { error: (error as Error).message };
    }
  };
  const server = createServer((call, response) => {
    void answer(call).then((reply) => response.end(JSON.stringify(reply)));
  });
  await once(server.listen(socketPath), 'listening');
  return server;
}

export async function call(socketPath: string, method: string, args: unknown[]): Promise<unknown> {
  const outgoing = request({ socketPath, method: 'POST', path: `/${method}`, agent: false }).end(JSON.stringify(args));
  const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
  const reply = (await json(response)) as Reply;
  if (reply.error !== undefined) throw new Error(reply.error);
  return reply.result;
}

/** Gives `local` every other method as a call to the socket. */
export function withRemote<Remote, Local extends object = object>(
  socketPath: () => string,
  local: Local,
): Local & Remote {
  return new Proxy(local, {
    get(target, name, receiver): unknown {
      // Without this exception, awaiting the object would be a call to the lab.
      if (name in target || typeof name === 'symbol' || name === 'then') return Reflect.get(target, name, receiver);
      return (...args: unknown[]) => call(socketPath(), name, args);
    },
  }) as Local & Remote;
}
