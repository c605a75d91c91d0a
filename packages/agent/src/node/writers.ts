import { DRBD_MAJOR } from '../drbd/commands.ts';
import type { NodeHost } from '../node-host.ts';
import { linesOf, run } from './run.ts';

/** By device number, since a VM's container has a path of its own for each disk. */
async function writersOf(host: NodeHost, minors: readonly number[]): Promise<string[]> {
  const filter = minors.map((minor) => `(MAJ:MIN == "${DRBD_MAJOR}:${minor}")`).join(' or ');
  return [...new Set(linesOf(await run(host, ['lsfd', '-n', '-r', '-o', 'PID', '-Q', filter])))];
}

/** Once this resolves, no process that had one of the devices open can learn that a write succeeded. */
export async function killWriters(host: NodeHost, minors: readonly number[]): Promise<void> {
  const writers = minors.length > 0 ? await writersOf(host, minors) : [];
  if (writers.length > 0) await run(host, ['kill', '-KILL', ...writers]);
}
