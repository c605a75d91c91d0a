import { errorMessage } from '@site-recovery/kube';
import { openPath, type BlockDevice } from '../block/block-device.ts';
import { format, hasMark, labelOf, setMark, wipe } from '../block/file-system.ts';
import { Exit, notModelled, parseArguments, type Command, type Print } from './command.ts';

const MARK = '/meta/migrated';

const onDevice =
  (act: (device: BlockDevice, options: Map<string, string>, print: Print) => Promise<unknown>): Command =>
  async (computer, args, print) => {
    const { options } = parseArguments(args, ['L', 'R', 'o', 't', 'E']);
    try {
      await act(openPath(computer, args.at(-1) ?? ''), options, print);
    } catch (error) {
      throw error instanceof Exit ? error : new Exit(8, errorMessage(error));
    }
  };

/** The programs that make and read the file systems of TPM and EFI state. */
export const fileSystemCommands: Record<string, Command> = {
  mke2fs: onDevice((device, options) => format(device, options.get('L') ?? '')),
  wipefs: onDevice(wipe),
  e2fsck: onDevice(labelOf),
  blkid: onDevice(async (device, _options, print) => {
    const label = await labelOf(device);
    if (label === undefined) throw new Exit(2);
    if (label) print(`LABEL=${label}`);
    print('TYPE=ext4');
  }),
  debugfs: onDevice(async (device, options, print) => {
    const request = options.get('R');
    if (request === `rm ${MARK}`) return setMark(device, false);
    if (request !== `stat ${MARK}`) throw notModelled(`debugfs -R ${request}`);
    if (await hasMark(device)) print('Inode: 13   Type: regular');
  }),
};
