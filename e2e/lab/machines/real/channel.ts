import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';

export interface Job {
  /** The exit code, or 128 plus the signal. Rejects if the guest loses power first. */
  readonly exited: Promise<number>;
  readonly stdout: string;
  readonly stderr: string;
  send(line: string): void;
  /** Sends the last of its input. */
  end(text: string): void;
  kill(): void;
}

interface Receiver {
  receive(verb: string, data: string): void;
  fail(error: Error): void;
}

/** The lab's end of the serial port that guest/serve.pl answers on. It lasts for one boot. */
export class Channel {
  readonly ready: Promise<void>;
  private readonly requests: Writable;
  private readonly receivers = new Map<number, Receiver>();
  private lastId = 0;
  private failure: Error | undefined;

  constructor(requests: Writable, replies: Readable) {
    // Writing to a guest that has just died fails; `close` reports that to every job.
    this.requests = requests.on('error', () => undefined);
    this.ready = new Promise((resolve, fail) => this.receivers.set(0, { receive: () => resolve(), fail }));
    createInterface({ input: replies }).on('line', (line) => {
      const [verb = '', id, data = ''] = line.split(' ');
      this.receivers.get(Number(id))?.receive(verb, Buffer.from(data, 'hex').toString());
    });
  }

  /** With `onLine`, output is handed over line by line instead of being kept. */
  start(action: 'exec' | 'read' | 'write', fields: readonly string[], onLine?: (line: string) => void): Job {
    if (this.failure) throw this.failure;
    const id = ++this.lastId;
    const exited = new Promise<number>((resolve, fail) => {
      const receive = (verb: string, data: string): void => {
        if (verb === 'exit') {
          this.receivers.delete(id);
          resolve(Number(data));
        } else if (verb === 'err') {
          job.stderr += data;
        } else if (onLine) {
          const lines = (job.stdout + data).split('\n');
          job.stdout = lines.pop() ?? '';
          for (const line of lines) onLine(line);
        } else {
          job.stdout += data;
        }
      };
      this.receivers.set(id, { receive, fail });
    });
    const job = {
      exited,
      stdout: '',
      stderr: '',
      send: (line: string): void => this.send('input', id, [`${line}\n`]),
      end: (text: string): void => {
        this.send('input', id, [text]);
        this.send('end', id, []);
      },
      kill: (): void => this.send('kill', id, []),
    };
    this.send(action, id, fields);
    return job;
  }

  close(reason: Error): void {
    this.failure ??= reason;
    for (const receiver of this.receivers.values()) receiver.fail(this.failure);
    this.receivers.clear();
  }

  private send(verb: string, id: number, fields: readonly string[]): void {
    this.requests.write(`${[verb, id, ...fields.map((field) => Buffer.from(field).toString('hex'))].join(' ')}\n`);
  }
}
