import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const NOT_FOUND = 127;

/**
 * Plays a command of an image that the lab does not have, and resolves to its exit code. It knows `echo`, `true`,
 * `false`, `exit`, `sleep`, `seq` and `printenv`, and `sh -c` with those joined by `;` or `&&`. No shell is involved.
 * `cp` succeeds and copies nothing, since the lab's volumes hold no files.
 */
export async function simulateCommand(
  [program = '', ...args]: readonly string[],
  env: Record<string, string>,
  print: (text: string) => void,
  signal: AbortSignal,
): Promise<number> {
  const [first = ''] = args;
  switch (basename(program)) {
    case 'true':
    case 'cp':
      return 0;
    case 'false':
      return 1;
    case 'exit':
      return Number(first);
    case 'echo':
      print(`${args.join(' ')}\n`);
      return 0;
    case 'seq':
      print(Array.from({ length: Number(first) }, (_, index) => `${index + 1}\n`).join(''));
      return 0;
    case 'printenv':
      if (env[first] === undefined) return 1;
      print(`${env[first]}\n`);
      return 0;
    case 'sleep':
      await sleep(first === 'infinity' ? 2 ** 31 - 1 : Number(first) * 1000, undefined, { signal });
      return 0;
    case 'sh':
    case 'bash':
      return simulateScript(args[1] ?? '', env, print, signal);
    default:
      print(`${program}: not found\n`);
      return NOT_FOUND;
  }
}

async function simulateScript(
  script: string,
  env: Record<string, string>,
  print: (text: string) => void,
  signal: AbortSignal,
): Promise<number> {
  let exitCode = 0;
  for (const statement of script.split(/[;\n]/).filter((text) => text.trim())) {
    for (const command of statement.split('&&')) {
      const words = command.trim().split(/\s+/);
      exitCode = await simulateCommand(words, env, print, signal);
      if (words[0] === 'exit') return exitCode;
      if (exitCode !== 0) break;
    }
  }
  return exitCode;
}
