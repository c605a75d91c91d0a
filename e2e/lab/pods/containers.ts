// The two kinds of container: one of our programs as a local process, and any other command played in memory.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { Child } from '../child.ts';
import { labBundle, programBundle } from '../layout.ts';
import { releasedProgram, releaseOfImage } from '../release.ts';
import { simulateCommand } from './simulated-command.ts';

export interface RunningContainer {
  readonly exited: Promise<number>;
  readonly pid?: number;
  signal(name: 'SIGTERM' | 'SIGKILL'): void;
  output(): string;
}

const isBundle = (argument: string): boolean => /^\/opt\/site-recovery\/\w+\.mjs$/.test(argument);

export const runsOurProgram = ([program, ...args]: readonly string[]): boolean =>
  program === 'node' && args.some(isBundle);

function localBundle(path: string, image: string | undefined): string {
  const [program, release] = [basename(path, '.mjs'), releaseOfImage(image)];
  if (release) return releasedProgram(release, program);
  return program === 'agent' ? labBundle('agent') : programBundle(program);
}

export function startProcess(
  image: string | undefined,
  command: readonly string[],
  env: NodeJS.ProcessEnv,
  logFile: string,
): RunningContainer {
  const args = command.slice(1).map((argument) => (isBundle(argument) ? localBundle(argument, image) : argument));
  const child = new Child(process.execPath, args, logFile, { PATH: process.env.PATH, ...env });
  return {
    exited: child.exited,
    pid: child.pid,
    signal: (name) => void child.kill(name),
    output: () => readFileSync(logFile, 'utf8'),
  };
}

export function startSimulation(command: readonly string[], env: Record<string, string>): RunningContainer {
  const abort = new AbortController();
  let output = '';
  // As the first process of a container, it has no handler for SIGTERM, and so the kernel does not deliver one.
  const outlastsGrace = command.at(-1) === 'infinity';
  return {
    exited: simulateCommand(command, env, (text) => (output += text), abort.signal).catch(() =>
      abort.signal.reason === 'SIGTERM' ? 143 : 137,
    ),
    signal: (name) => (name === 'SIGTERM' && outlastsGrace ? undefined : abort.abort(name)),
    output: () => output,
  };
}
