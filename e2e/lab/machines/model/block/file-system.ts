// A file system is two blocks beyond those that a guest writes to: one for its label, and one for KubeVirt's mark.
import { STREAM_BLOCKS } from '../../streams/records.ts';
import type { BlockDevice } from './block-device.ts';

const SUPERBLOCK = STREAM_BLOCKS + 1;
const MARK = STREAM_BLOCKS + 2;
const MAGIC = 'ext4 ';

/** Undefined without a file system. */
export async function labelOf(device: BlockDevice): Promise<string | undefined> {
  const text = (await device.perform('read')).get(SUPERBLOCK);
  return text?.startsWith(MAGIC) ? text.slice(MAGIC.length) : undefined;
}

export async function format(device: BlockDevice, label: string): Promise<void> {
  for (const block of [...(await device.perform('read')).keys()]) await device.perform({ block, text: '' });
  await device.perform({ block: SUPERBLOCK, text: MAGIC + label });
}

export async function wipe(device: BlockDevice): Promise<void> {
  await device.perform({ block: SUPERBLOCK, text: '' });
}

export const hasMark = async (device: BlockDevice): Promise<boolean> => !!(await device.perform('read')).get(MARK);

export async function setMark(device: BlockDevice, isSet: boolean): Promise<void> {
  await device.perform({ block: MARK, text: isSet ? 'migrated' : '' });
}
