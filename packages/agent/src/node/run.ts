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

function failure([command, ...args]: CommandLine, { exitCode, stdout, stderr }: CommandResult): NodeProblem {
  // When drbdadm fails it prints the command that it ran, secret and all.
  const output = `${stderr} ${stdout}`.replace(/(shared-secret[= ]+)\S+/g, '$1(hidden)').replace(/\s+/g, ' ');
  const message = `${command} ${args.join(' ')} exited with ${exitCode}: ${output.trim().slice(0, MAX_OUTPUT_LENGTH)}`;
  return new NodeProblem('CommandFailed', message);
}

/** Resolves to the command's output, and rejects with a `NodeProblem` if it fails. */
export async function run(host: NodeHost, line: CommandLine, timeoutMs?: number): Promise<string> {
  const result = await host.run(line[0], line.slice(1), { timeoutMs });
  if (result.exitCode !== 0) throw failure(line, result);
  return result.stdout.trim();
}

/** For a command that fails when there is nothing to find: with any exit code, or only with one of `notFound`. */
export async function ask(host: NodeHost, line: CommandLine, notFound?: number[]): Promise<string | undefined> {
  const result = await host.run(line[0], line.slice(1));
  if (result.exitCode === 0) return result.stdout.trim();
  if (notFound && !notFound.includes(result.exitCode)) throw failure(line, result);
  return undefined;
}

export const linesOf = (output: string | undefined): string[] => output?.split('\n').filter(Boolean) ?? [];
