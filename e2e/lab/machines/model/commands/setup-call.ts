// What the commands of both versions of drbdsetup have in common.
import type { Computer } from '../computer.ts';
import { Refusal, type Device, type DiskOptions, type Fencing, type Resource } from '../kernel/state.ts';
import { Exit, parseBytes, type Arguments, type Print } from './command.ts';
import { formatGenerations } from './metadata.ts';

export interface Call extends Arguments {
  computer: Computer;
  print: Print;
}

/** By verb. The first operand is a minor for some, and a resource for the others. */
export interface Verbs {
  onMinor: Record<string, (resource: Resource, device: Device, call: Call) => void>;
  onResource: Record<string, (call: Call) => void>;
}

export const invalidRequest = (detail: string): Refusal =>
  new Refusal(162, `Invalid configuration request\nadditional info from kernel:\n${detail}`);

export function named({ computer, operands: [name = ''] }: Call): Resource {
  const resource = computer.resources.get(name);
  if (!resource) throw new Refusal(158, 'Unknown resource');
  return resource;
}

export function diskOptions({ options }: Call, base: DiskOptions): DiskOptions {
  const rate = options.get('c-max-rate');
  return {
    fencing: (options.get('fencing') as Fencing | undefined) ?? base.fencing,
    maxRate: rate === undefined ? base.maxRate : parseBytes(rate, 'k'),
    skipsEmptyBlocks: options.has('rs-discard-granularity') || base.skipsEmptyBlocks,
  };
}

export function printGenerations({ backing }: Device, { print }: Call): void {
  if (!backing) throw new Exit(1, 'Device has no disk');
  print(formatGenerations(backing.metadata));
}
