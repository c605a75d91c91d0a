// Runs in a pod of the sandbox. It reads the file system on a block device without mounting it, which takes no privilege.
import { execFile } from 'node:child_process';
import { cp, mkdtemp, open, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { currentSlot, earlierSlot, MIGRATED_MARK, slotNumberOf, type Slot } from '@site-recovery/arbitration';
import { errorMessage } from '@site-recovery/kube';

export const UNPACK_STATE = 'unpack-state';

const SUPERBLOCK = { offset: 1024, bytes: 136, magicAt: 56, magic: 0xef53, labelAt: 120 };
/** Lower exit codes of e2fsck mean that it has mended all that it found. */
const ERRORS_LEFT = 4;
const HARMLESS = /^debugfs \d|while changing ownership of/;

const run = promisify(execFile);

/** Undefined where there is no file system. */
async function slotNumberAt(device: string, offset: number): Promise<number | undefined> {
  const file = await open(device);
  const { bytes, magicAt, magic, labelAt } = SUPERBLOCK;
  const { buffer } = await file
    .read(Buffer.alloc(bytes), 0, bytes, offset + SUPERBLOCK.offset)
    .finally(() => file.close());
  return buffer.readUInt16LE(magicAt) === magic
    ? slotNumberOf(buffer.toString('latin1', labelAt).replaceAll('\0', ''))
    : undefined;
}

/** The snapshot was taken while the file system was mounted, so its newest writes may be in the journal alone. */
async function replayJournal(device: string): Promise<void> {
  await run('e2fsck', ['-p', device]).catch((error: { code?: unknown; stdout?: string }) => {
    if (typeof error.code === 'number' && error.code < ERRORS_LEFT) return;
    throw new Error(`${errorMessage(error)} ${error.stdout ?? ''}`.trim());
  });
}

async function hasMark(device: string): Promise<boolean> {
  await replayJournal(device);
  return (await run('debugfs', ['-R', `stat ${MIGRATED_MARK}`, device])).stdout.includes('Inode:');
}

/** The file system that has the state, as e2fsprogs names it. A VM that has never run has none. */
async function findState(whole: string, slotBytes: number): Promise<string | undefined> {
  const nameOf = (slot: Slot): string => `${whole}?offset=${slot * slotBytes}`;
  const ages = [
    await slotNumberAt(whole, 0),
    slotBytes > 0 ? await slotNumberAt(whole, slotBytes) : undefined,
  ] as const;
  const slot = currentSlot(ages, !ages.includes(undefined) && (await hasMark(nameOf(earlierSlot(ages)))));
  return ages[slot] === undefined ? undefined : nameOf(slot);
}

/** The files become the caller's own. `slotBytes` is 0 for a volume with one file system. */
export async function unpackState(
  whole: string,
  slotBytes: number,
  scratch: string,
  destination: string,
): Promise<void> {
  const device = await findState(whole, slotBytes);
  if (!device) return;
  await replayJournal(device);
  // debugfs refuses a folder that exists, as lost+found does in the destination, and exits with 0 whatever happens.
  const cwd = await mkdtemp(join(scratch, 'state-'));
  const { stderr } = await run('debugfs', ['-R', 'rdump / .', device], { cwd });
  const complaints = stderr.split('\n').filter((line) => line && !HARMLESS.test(line));
  if (complaints.length > 0) throw new Error(complaints.join('; '));
  await cp(cwd, destination, {
    recursive: true,
    verbatimSymlinks: true,
    filter: (path) => basename(path) !== 'lost+found',
  });
  await rm(cwd, { recursive: true });
}

export async function runUnpackState([
  device = '',
  slotBytes = '',
  scratch = '',
  destination = '',
  report = '',
]: string[]): Promise<void> {
  try {
    await unpackState(device, Number(slotBytes), scratch, destination);
  } catch (error) {
    await writeFile(report, errorMessage(error));
    process.exitCode = 1;
  }
}
