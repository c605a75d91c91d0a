import type { NodeHost } from '../node-host.ts';
import { linesOf, run } from './run.ts';

/** By device number, since a VM's container has a path of its own for each disk. */
async function writersOf(host: NodeHost, devices: readonly string[]): Promise<string[]> {
  const filter = devices.map((device) => `(MAJ:MIN == "${device}")`).join(' or ');
  return [...new Set(linesOf(await run(host, ['lsfd', '-n', '-r', '-o', 'PID', '-Q', filter])))];
}

/** Once this resolves, no process that had one of the devices, each `major:minor`, open can learn that a write succeeded. */
export async function killWriters(host: NodeHost, devices: readonly string[]): Promise<void> {
  const writers = devices.length > 0 ? await writersOf(host, devices) : [];
  if (writers.length > 0) await run(host, ['kill', '-KILL', ...writers]);
}
