import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, open, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import type { NodeHost } from '../node-host.ts';

const DEFAULT_TIMEOUT_MS = 30_000;
const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

// The agent reads what these commands print.
const env = { ...process.env, LC_ALL: 'C' };

async function sync(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}

/** The machine that this process runs on. */
export const localNode: NodeHost = {
  run: (command, args, { timeoutMs = DEFAULT_TIMEOUT_MS, input } = {}) =>
    new Promise((resolve, reject) => {
      const child = execFile(command, args, { env, maxBuffer: MAX_OUTPUT_BYTES }, (error, stdout, stderr) => {
        clearTimeout(deadline);
        const exitCode = error ? error.code : 0;
        if (typeof exitCode === 'number') return resolve({ exitCode, stdout, stderr });
        reject(new Error(`${command} failed with ${exitCode ?? error?.signal}`));
      });
      // A process that waits for a frozen disk cannot die, so its end is not waited for.
      const deadline = setTimeout(() => {
        child.kill('SIGKILL');
        reject(new Error(`${command} did not finish in ${timeoutMs} ms`));
      }, timeoutMs);
      child.stdin?.on('error', () => undefined).end(input);
    }),

  async stream(command, args, onLine, signal) {
    const child = spawn(command, args, { env, signal, stdio: ['ignore', 'pipe', 'ignore'] });
    createInterface({ input: child.stdout }).on('line', onLine);
    await once(child, 'close').catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
  },

  readFile: (path) =>
    readFile(path, 'utf8').catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') return undefined;
      throw error;
    }),

  async writeFile(path, content) {
    const draft = `${path}.new`;
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await writeFile(draft, content, { mode: 0o600 });
    await sync(draft);
    await rename(draft, path);
    await sync(dirname(path));
  },
};
