import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Child } from './child.ts';

// Reads "+PID" and "-PID" lines until its input closes, which happens however its parent ends.
const SCRIPT = `
  const targets = new Set();
  process.on('SIGINT', () => {}).on('SIGTERM', () => {});
  require('node:readline').createInterface({ input: process.stdin })
    .on('line', (line) => targets[line[0] === '+' ? 'add' : 'delete'](Number(line.slice(1))))
    .on('close', () => {
      for (const pid of targets) try { process.kill(pid, 'SIGKILL'); } catch {}
      require('node:fs').rmSync(process.argv[1], { recursive: true, force: true, maxRetries: 10 });
    });`;

/** A process that outlives this one by a moment, to kill the recorded processes and remove a folder. */
export interface Reaper {
  watch(child: Child): Child;
  /** Records this process's own group, which it must lead. */
  watchOwnGroup(): void;
  /** Has it do its work now. */
  finish(): Promise<void>;
}

export function startReaper(scratch: string): Reaper {
  const reaper = spawn(process.execPath, ['-e', SCRIPT, scratch], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  const exited = once(reaper, 'exit');
  reaper.stdin.on('error', () => undefined);
  return {
    watch(child): Child {
      if (child.pid) reaper.stdin.write(`+${child.pid}\n`);
      void child.exited.then(() => reaper.stdin.write(`-${child.pid}\n`));
      return child;
    },
    watchOwnGroup: () => reaper.stdin.write(`+${-process.pid}\n`),
    async finish(): Promise<void> {
      reaper.stdin.end();
      await exited;
    },
  };
}
