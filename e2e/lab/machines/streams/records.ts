import { createHash } from 'node:crypto';
import type { VolumeContents } from '../machines.ts';

export const BLOCK_BYTES = 4096;
/** A guest cycles through this many blocks at the start of each disk, so a stream of any length fits. */
export const STREAM_BLOCKS = 251;

/** The text of each block that is not empty, by block number. */
export type Blocks = ReadonlyMap<number, string>;

export interface Write {
  vm: string;
  number: number;
}

export function formatWrite({ vm, number }: Write): string {
  return `write ${number} ${vm}`;
}

export function parseWrite(text: string | undefined): Write | undefined {
  const [, number, vm] = /^write (\d+) (\S+)$/.exec(text ?? '') ?? [];
  return vm === undefined ? undefined : { vm, number: Number(number) };
}

export function describeContents(sizeBytes: number, blocks: Blocks): VolumeContents {
  const hash = createHash('sha256');
  let last: Write | undefined;
  for (const [block, text] of [...blocks].sort(([a], [b]) => a - b)) {
    hash.update(`${block} ${text}\n`);
    const write = parseWrite(text);
    if (write && write.number > (last?.number ?? 0)) last = write;
  }
  return { sizeBytes, lastWrite: last?.number ?? 0, vm: last?.vm, checksum: hash.digest('hex') };
}
