import type { Computer } from '../computer.ts';

export type Print = (line: string) => void;
/** One that waits for a disk returns a promise. */
export type Command = (
  computer: Computer,
  args: readonly string[],
  print: Print,
  input?: string,
) => void | Promise<void>;

/** Ends a command with an exit code, and its message on standard error. */
export class Exit extends Error {
  readonly code: number;

  constructor(code: number, message = '') {
    super(message);
    this.code = code;
  }
}

/** Not an `Exit`: the real program might have succeeded, so the caller must not take this for its answer. */
export const notModelled = (what: string): Error => new Error(`The lab's model does not know ${what}`);

export interface Arguments {
  /** Without dashes. A flag's value is empty. */
  options: Map<string, string>;
  operands: string[];
}

/** `valued` names the options whose value may be the next argument. */
export function parseArguments(args: readonly string[], valued: readonly string[] = []): Arguments {
  const parsed: Arguments = { options: new Map(), operands: [] };
  const rest = [...args];
  for (let argument = rest.shift(); argument !== undefined; argument = rest.shift()) {
    const [, dashes, name = '', value] = /^(--?)([^=]+)(?:=(.*))?$/s.exec(argument) ?? [];
    if (argument === '--') parsed.operands.push(...rest.splice(0));
    else if (!dashes) parsed.operands.push(argument);
    else {
      for (const option of dashes === '-' ? [...name] : [name]) {
        parsed.options.set(option, value ?? (valued.includes(option) ? rest.shift() : '') ?? '');
      }
    }
  }
  return parsed;
}

const UNIT_BYTES: Record<string, number> = { s: 512, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 };

/** A size or rate as DRBD's tools write it. */
export function parseBytes(text: string, defaultUnit: 's' | 'k'): number {
  const [, digits, unit] = /^(\d+)([skmgt]?)$/i.exec(text) ?? [];
  if (digits === undefined) throw new Exit(10, `${text} is not a valid number`);
  return Number(digits) * (UNIT_BYTES[unit?.toLowerCase() || defaultUnit] ?? 1);
}
