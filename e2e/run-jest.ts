// Runs a suite that needs outside programs, or says in one line what it lacks.
import { spawnSync } from 'node:child_process';
import { errorMessage } from '@site-recovery/kube';
import { CHECKOUT } from './lab/layout.ts';

export async function runJest(checkNeeds: () => unknown, args: string[], env: NodeJS.ProcessEnv): Promise<void> {
  try {
    await checkNeeds();
  } catch (error) {
    console.error(errorMessage(error));
    process.exit(1);
  }
  const { status } = spawnSync('npm', ['run', '-s', 'jest', '--', ...args], { cwd: CHECKOUT, stdio: 'inherit', env });
  process.exitCode = status ?? 1;
}
