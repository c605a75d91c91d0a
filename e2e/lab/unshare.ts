import { spawn } from 'node:child_process';
import { once } from 'node:events';

const NAMESPACES = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];

/**
 * Runs a script, with this process's arguments, as the first process of new network, mount and PID namespaces. All that
 * it starts ends with it. Resolves to its exit code.
 */
export async function runUnshared(script: string, moreFlags: string[], env: NodeJS.ProcessEnv): Promise<number> {
  const command = [process.execPath, ...process.execArgv, script, ...process.argv.slice(2)];
  const unshare = spawn('unshare', [...NAMESPACES, ...moreFlags, ...command], {
    stdio: 'inherit',
    env: { ...process.env, ...env },
  });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => unshare.kill('SIGKILL'));
  const [exitCode] = (await once(unshare, 'exit')) as [number | null];
  return exitCode ?? 1;
}
