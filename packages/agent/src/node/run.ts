import type { Problem } from '@site-recovery/api';
import type { CommandLine } from '../drbd/commands.ts';
import type { NodeHost } from '../node-host.ts';

const MAX_OUTPUT_LENGTH = 400;

/** Something about the node that the user can put right. */
export class NodeProblem extends Error implements Problem {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Resolves to the command's output, and rejects with a `NodeProblem` if it fails. */
export async function run(host: NodeHost, [command, ...args]: CommandLine, timeoutMs?: number): Promise<string> {
  const { exitCode, stdout, stderr } = await host.run(command, args, { timeoutMs });
  if (exitCode === 0) return stdout.trim();
  // When drbdadm fails it prints the command that it ran, secret and all.
  const output = `${stderr} ${stdout}`.replace(/(shared-secret[= ]+)\S+/g, '$1(hidden)').replace(/\s+/g, ' ');
  const message = `${command} ${args.join(' ')} exited with ${exitCode}: ${output.trim().slice(0, MAX_OUTPUT_LENGTH)}`;
  throw new NodeProblem('CommandFailed', message);
}

/** Resolves to undefined if the command fails, for commands that fail when there is nothing to find. */
export async function ask(host: NodeHost, [command, ...args]: CommandLine): Promise<string | undefined> {
  const { exitCode, stdout } = await host.run(command, args);
  return exitCode === 0 ? stdout.trim() : undefined;
}

export const linesOf = (output: string | undefined): string[] => output?.split('\n').filter(Boolean) ?? [];
