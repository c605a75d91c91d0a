import { parseDuration, vmKey, type VmReference } from '@site-recovery/api';
import { CliError, EXIT } from './errors.ts';

export type VmName = Required<VmReference>;

export const usageError = (message: string, next?: string): CliError => new CliError(message, next, EXIT.couldNotRun);

/** Each VM once, from `NAMESPACE/NAME` arguments. */
export function parseVms(names: string[]): VmName[] {
  const vms = names.map((text) => {
    const [, namespace, name] = /^([a-z0-9][a-z0-9-]*)\/([a-z0-9][a-z0-9.-]*)$/.exec(text) ?? [];
    if (namespace && name) return { namespace, name };
    throw usageError(`"${text}" does not name a VM`, "Write it as NAMESPACE/NAME, with the VM's own namespace.");
  });
  return [...new Map(vms.map((vm) => [vmKey(vm), vm])).values()];
}

/** Undefined means no limit, which 0 asks for too, as with kubectl. */
export function parseTimeout(text: string | undefined): number | undefined {
  const milliseconds = text === undefined ? 0 : parseDuration(text);
  if (milliseconds !== undefined && milliseconds >= 0) return milliseconds || undefined;
  throw usageError(`--timeout ${text} is not a duration`, 'Give it a unit, as in 90s or 1h30m.');
}
