import { expect } from '@jest/globals';
import type { Machines } from '../machines.ts';
import { IN_SYNC, type Copy } from './copy.ts';

export interface Stage {
  machines: Machines;
  /** The copies of a resource that no other case uses. `a` is on the node that loses power. */
  a: Copy;
  b: Copy;
  /** Each resolves once every case in the group has asked for it, and it has happened. */
  faultBegins: () => Promise<void>;
  faultEnds: () => Promise<void>;
}

/** By the sentence that each one shows to be true. */
export type Cases = Record<string, (stage: Stage) => Promise<void>>;

/** Leaves `primary` Primary and in sync with `secondary`. */
export async function replicate(primary: Copy, secondary: Copy): Promise<void> {
  await Promise.all([primary.create(), secondary.create()]);
  await primary.setup('primary', '--force');
  await Promise.all([primary.connect(), secondary.connect()]);
  await inSync(primary, secondary);
}

export async function inSync(...copies: Copy[]): Promise<void> {
  for (const copy of copies) await copy.becomes(IN_SYNC);
}

export async function expectSameData(one: Copy, other: Copy, volume = 0): Promise<void> {
  const [mine, theirs] = await Promise.all([one.contents(volume), other.contents(volume)]);
  expect(mine.lastWrite).toBeGreaterThan(0);
  expect(theirs.checksum).toBe(mine.checksum);
}
