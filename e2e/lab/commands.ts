import { execFile } from 'node:child_process';
import type { CommandResult } from '@site-recovery/agent';

export interface RunOptions {
  input?: string;
  /** Added to this process's environment. */
  env?: Record<string, string>;
  cwd?: string;
  timeoutMs?: number;
}

/** Resolves whatever the exit code. Rejects if the program cannot start, or outlives its deadline. */
export function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<CommandResult> {
  const { input, env, cwd, timeoutMs = 240_000 } = options;
  return new Promise((resolve, reject) => {
    const settings = { env: { ...process.env, ...env }, cwd, timeout: timeoutMs, maxBuffer: 256 * 2 ** 20 };
    const child = execFile(program, args, settings, (error, stdout, stderr) => {
      if (!error) resolve({ exitCode: 0, stdout, stderr });
      else if (typeof error.code === 'number' && !error.killed) resolve({ exitCode: error.code, stdout, stderr });
      else reject(new Error(`${program} ${args.join(' ')} did not finish: ${error.message}\n${stdout}`));
    });
    // A program may exit without reading its input, which its exit code then explains.
    child.stdin?.on('error', () => undefined).end(input);
  });
}

/** Resolves to standard output, and rejects with standard error unless the program succeeds. */
export async function output(program: string, args: readonly string[], options?: RunOptions): Promise<string> {
  const { exitCode, stdout, stderr } = await run(program, args, options);
  if (exitCode !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${exitCode}: ${stderr || stdout}`);
  return stdout;
}
