import type { Problem } from '@site-recovery/api';
import type { CommandLine } from '../drbd/commands.ts';
import type { CommandResult, NodeHost } from '../node-host.ts';

const MAX_OUTPUT_LENGTH = 400;

/** Something about the node that the user can put right. */
export class NodeProblem extends Error implements Problem {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** When drbdadm fails it prints the command that it ran, secret and all. An export's key is part of a path. */
const withoutSecrets = (text: string): string => text.replace(/(shared-secret[= ]+|:key:)\S+/g, '$1(hidden)');

function failure(line: CommandLine, { exitCode, stdout, stderr }: CommandResult): NodeProblem {
  const output = withoutSecrets(`${stderr} ${stdout}`).replace(/\s+/g, ' ');
  const message = `${withoutSecrets(line.join(' '))} exited with ${exitCode}: ${output.trim().slice(0, MAX_OUTPUT_LENGTH)}`;
  return new NodeProblem('CommandFailed', message);
}

/** Resolves to the command's output, and rejects with a `NodeProblem` if it fails. */
export async function run(host: NodeHost, line: CommandLine, timeoutMs?: number): Promise<string> {
  const result = await host.run(line[0], line.slice(1), { timeoutMs });
  if (result.exitCode !== 0) throw failure(line, result);
  return result.stdout.trim();
}

/** Sets an attribute of the kernel's. It is done by a process of its own, since the write may block. */
export async function setAttribute(host: NodeHost, path: string, value: string, timeoutMs?: number): Promise<void> {
  const line: CommandLine = ['dd', 'status=none', 'conv=nocreat', `of=${path}`];
  const result = await host.run(line[0], line.slice(1), { input: value, timeoutMs });
  if (result.exitCode !== 0) throw failure(line, result);
}

/** Reads the attributes of these names in all that is under the folders. Resolves to their values, by path. */
export async function readAttributes(host: NodeHost, folders: string[], names: string[]): Promise<Map<string, string>> {
  // Its exit code says only that a folder is missing or empty.
  const { stdout } = await host.run('grep', ['-rsHZ', ...names.map((name) => `--include=${name}`), '.', ...folders]);
  return new Map(linesOf(stdout).map((line) => line.split('\0', 2) as [string, string]));
}

/** For a command that fails when there is nothing to find: with any exit code, or only with one of `notFound`. */
export async function ask(
  host: NodeHost,
  line: CommandLine,
  notFound?: number[],
  timeoutMs?: number,
): Promise<string | undefined> {
  const result = await host.run(line[0], line.slice(1), { timeoutMs });
  if (result.exitCode === 0) return result.stdout.trim();
  if (notFound && !notFound.includes(result.exitCode)) throw failure(line, result);
  return undefined;
}

export const linesOf = (output: string | undefined): string[] => output?.split('\n').filter(Boolean) ?? [];
