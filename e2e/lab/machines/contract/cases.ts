import { expect } from '@jest/globals';
import type { Guest, Machines } from '../machines.ts';
import { eventually, IN_SYNC, type Copy } from './copy.ts';

export interface Stage {
  machines: Machines;
  /** The copies of a resource that no other case uses. `a` is on the node that loses power. */
  a: Copy;
  b: Copy;
  /** Each resolves once every case in the group has asked for it, and it has happened. */
  faultBegins: () => Promise<void>;
  faultEnds: () => Promise<void>;
}

/** By the sentence that each one shows to be true. The two disks must be equal at its end, unless it says otherwise. */
export type Cases = Record<string, (stage: Stage) => Promise<void | 'the disks differ'>>;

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

export async function expectWritesOn(copy: Copy): Promise<void> {
  expect((await copy.contents()).lastWrite).toBeGreaterThan(0);
}

export async function compareDisks({ a, b }: Stage, shouldBeEqual: boolean): Promise<void> {
  for (let volume = 0; volume < Math.min(a.volumeCount, b.volumeCount); volume++) {
    const [mine, theirs] = await Promise.all([a.contents(volume), b.contents(volume)]);
    expect({ volume, areEqual: mine.checksum === theirs.checksum }).toEqual({ volume, areEqual: shouldBeEqual });
  }
}

/** Leaves `a` frozen and apart, with a write that only its own disk has, and whose writer has been killed. */
export async function strandAWrite({ a, b, faultBegins }: Stage): Promise<Guest> {
  // The write must come after the cut, and before DRBD notices it.
  a.pingSeconds = 120;
  await replicate(a, b);
  const guest = await a.startGuest();
  await guest.freeze();
  const { lastWrite } = await b.contents();
  await faultBegins();
  guest.thaw();
  await eventually(async () => expect((await a.contents()).lastWrite).toBeGreaterThan(lastWrite));
  await Promise.all([a.disconnect('--force'), b.disconnect('--force')]);
  await a.becomes({ suspended: 'fencing' });
  await a.must('kill', '-KILL', ...(await a.holders()));
  return guest;
}
