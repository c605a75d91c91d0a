// Runs in a pod of the sandbox. It reads the file system on a block device without mounting it, which takes no privilege.
import { execFile } from 'node:child_process';
import { cp, mkdtemp, open, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { errorMessage } from '@site-recovery/kube';

export const UNPACK_STATE = 'unpack-state';

const EXT_MAGIC = { offset: 1080, value: 0xef53 };
/** Lower exit codes of e2fsck mean that it has mended all that it found. */
const ERRORS_LEFT = 4;
const HARMLESS = /^debugfs \d|while changing ownership of/;

const run = promisify(execFile);

async function isFormatted(device: string): Promise<boolean> {
  const file = await open(device);
  const { buffer } = await file.read(Buffer.alloc(2), 0, 2, EXT_MAGIC.offset).finally(() => file.close());
  return buffer.readUInt16LE() === EXT_MAGIC.value;
}

/** The snapshot was taken while the file system was mounted, so its newest writes may be in the journal alone. */
async function replayJournal(device: string): Promise<void> {
  await run('e2fsck', ['-p', device]).catch((error: { code?: unknown; stdout?: string }) => {
    if (typeof error.code === 'number' && error.code < ERRORS_LEFT) return;
    throw new Error(`${errorMessage(error)} ${error.stdout ?? ''}`.trim());
  });
}

/** The files become the caller's own. A device with no file system is that of a VM which has never run. */
export async function unpackState(device: string, scratch: string, destination: string): Promise<void> {
  if (!(await isFormatted(device))) return;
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
  scratch = '',
  destination = '',
  report = '',
]: string[]): Promise<void> {
  try {
    await unpackState(device, scratch, destination);
  } catch (error) {
    await writeFile(report, errorMessage(error));
    process.exitCode = 1;
  }
}
