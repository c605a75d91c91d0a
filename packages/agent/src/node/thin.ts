// How a device can be made to read as zeroes without taking space, so that a sync does not fill a thin pool.
import type { Unmapping } from '../drbd/config.ts';
import type { NodeHost } from '../node-host.ts';
import { ask, linesOf, run } from './run.ts';

async function isThinLogicalVolume(host: NodeHost, folder: string): Promise<boolean> {
  for (const below of linesOf(await ask(host, ['ls', '-1', `${folder}/slaves`]))) {
    if (/^LVM-.*-tpool$/m.test((await host.readFile(`${folder}/slaves/${below}/dm/uuid`)) ?? '')) return true;
  }
  return false;
}

async function canWriteZeroes(host: NodeHost, folder: string): Promise<boolean> {
  const limit = 'queue/write_zeroes_max_bytes';
  // A partition has its disk's queue.
  return Number((await host.readFile(`${folder}/${limit}`)) ?? (await host.readFile(`${folder}/../${limit}`))) > 0;
}

/** A discard is trusted only on LVM's thin volumes. Many devices take one, and keep the old data. */
export async function unmappingOf(host: NodeHost, device: string): Promise<Unmapping | undefined> {
  const numbers = (await run(host, ['stat', '-L', '-c', '%t:%T', device])).split(':');
  const folder = `/sys/dev/block/${numbers.map((hex) => parseInt(hex, 16)).join(':')}`;
  if (await canWriteZeroes(host, folder)) return 'writeZeroes';
  return (await isThinLogicalVolume(host, folder)) ? 'discard' : undefined;
}
