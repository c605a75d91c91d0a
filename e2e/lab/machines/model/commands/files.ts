import { dirname } from 'node:path/posix';
import { errorMessage } from '@site-recovery/kube';
import { BLOCK_BYTES } from '../../streams/records.ts';
import { DRBD_MAJOR } from '../block/block-device.ts';
import type { Entry } from '../files.ts';
import type { Disk } from '../kernel/state.ts';
import { newDisk } from '../volumes.ts';
import { Exit, notModelled, parseArguments, type Command } from './command.ts';

const MISSING = 'No such file or directory';

const TYPE_NAMES: Record<Entry['kind'], string> = {
  folder: 'directory',
  text: 'regular file',
  image: 'regular file',
  link: 'symbolic link',
  device: 'block special file',
  stacked: 'block special file',
  drbd: 'block special file',
};

const allocatedBytes = ({ isFilled, sizeBytes, blocks }: Disk): number =>
  isFilled ? sizeBytes : blocks.size * BLOCK_BYTES;

function statField(field: string, path: string, entry: Entry): string {
  const major = 'major' in entry ? entry.major : entry.kind === 'drbd' ? DRBD_MAJOR : 0;
  const size = entry.kind === 'image' ? entry.disk.sizeBytes : entry.kind === 'text' ? entry.content.length : 0;
  const minor = 'minor' in entry ? entry.minor : 0;
  const value = {
    b: entry.kind === 'image' ? allocatedBytes(entry.disk) / 512 : 0,
    n: path,
    F: TYPE_NAMES[entry.kind],
    s: size,
    t: major.toString(16),
    T: minor.toString(16),
  }[field];
  if (value === undefined) throw notModelled(`stat's %${field}`);
  return String(value);
}

/** The parts of coreutils that the agent uses. */
export const fileCommands: Record<string, Command> = {
  stat({ files }, args, print) {
    const { options, operands } = parseArguments(args, ['c', 'format']);
    const format = options.get('format') ?? options.get('c') ?? '%n';
    const missing = operands.filter((path) => {
      const entry = options.has('L') || options.has('dereference') ? files.open(path) : files.peek(path);
      if (entry) print(format.replace(/%(.)/g, (_, field: string) => statField(field, path, entry)));
      return !entry;
    });
    if (missing.length > 0)
      throw new Exit(1, missing.map((path) => `stat: cannot statx '${path}': ${MISSING}`).join('\n'));
  },
  async dd({ files }, args, _print, input = '') {
    const { if: from = '', of: to = '' } = Object.fromEntries(
      args.map((argument) => argument.split('=', 2) as [string, string]),
    );
    const target = files.open(to);
    if (!target && args.some((argument) => argument.includes('nocreat')))
      throw new Exit(1, `dd: failed to open '${to}': ${MISSING}`);
    // The model's disks have no caches to flush.
    if (from === '/dev/null') return;
    if (!from && target?.kind === 'text') {
      try {
        await target.store?.(input);
      } catch (error) {
        throw new Exit(1, `dd: error writing '${to}': ${errorMessage(error)}`);
      }
      target.content = input;
      return;
    }
    const entry = files.open(from);
    if (entry?.kind !== 'text') throw notModelled(`dd ${args.join(' ')}`);
    files.put(to, { ...entry });
  },
  grep({ files }, args, print) {
    const [flags, ...rest] = args;
    const names = rest.flatMap((argument) => /^--include=(.*)$/.exec(argument)?.[1]?.replace('*', '.*') ?? []);
    const [pattern, ...folders] = rest.slice(names.length);
    if (flags !== '-rsHZ' || pattern !== '.') throw notModelled(`grep ${args.join(' ')}`);
    const included = new RegExp(`/(${names.join('|')})$`);
    const search = (path: string, entry: Entry | undefined): void => {
      if (entry?.kind === 'folder') entry.children.forEach((child, name) => search(`${path}/${name}`, child));
      if (entry?.kind === 'text' && entry.content.trim() && included.test(path))
        print(`${path}\0${entry.content.trim()}`);
    };
    for (const folder of folders) search(folder, files.open(folder));
  },
  // The model has one user.
  chmod({ files }, [, path = '']) {
    if (!files.open(path)) throw new Exit(1, `chmod: cannot access '${path}': ${MISSING}`);
  },
  readlink({ files }, [path = ''], print) {
    const entry = files.peek(path);
    if (entry?.kind !== 'link') throw new Exit(1);
    print(entry.target);
  },
  rmdir({ files }, [path = '']) {
    if (files.peek(path)?.kind !== 'folder') throw new Exit(1, `rmdir: failed to remove '${path}': ${MISSING}`);
    files.remove(path);
  },
  uname: ({ machine }, _args, print) => print(machine.name),
  ls({ files }, args, print) {
    const [path = ''] = parseArguments(args).operands;
    const entry = files.open(path);
    if (!entry) throw new Exit(2, `ls: cannot access '${path}': ${MISSING}`);
    for (const name of entry.kind === 'folder' ? [...entry.children.keys()].sort() : [path]) print(name);
  },
  ln({ files }, args) {
    const { options, operands } = parseArguments(args);
    const [target = '', path = ''] = operands;
    const fail = (cause: string): Exit => new Exit(1, `ln: failed to create symbolic link '${path}': ${cause}`);
    if (!files.open(dirname(path))) throw fail(MISSING);
    if (files.peek(path) && !options.has('f') && !options.has('force')) throw fail('File exists');
    files.put(path, { kind: 'link', target });
  },
  mkdir({ files }, args) {
    for (const path of parseArguments(args, ['m', 'mode']).operands) files.makeFolder(path);
  },
  rm({ files }, args) {
    const { options, operands } = parseArguments(args);
    for (const path of operands) {
      const entry = files.peek(path);
      const fail = (cause: string): Exit => new Exit(1, `rm: cannot remove '${path}': ${cause}`);
      if (!entry && !options.has('f') && !options.has('force')) throw fail(MISSING);
      if (entry?.kind === 'folder' && !options.has('r') && !options.has('recursive')) throw fail('Is a directory');
      files.remove(path);
    }
  },
  truncate({ files }, args) {
    const { options, operands } = parseArguments(args, ['s', 'size']);
    const size = options.get('size') ?? options.get('s') ?? '';
    if (!/^>?\d+$/.test(size)) throw notModelled(`truncate --size ${size}`);
    for (const path of operands) {
      const entry = files.open(path) ?? { kind: 'image', disk: newDisk(0) };
      if (!files.open(dirname(path))) throw new Exit(1, `truncate: cannot open '${path}' for writing: ${MISSING}`);
      if (entry.kind !== 'image') throw new Exit(1, `truncate: failed to truncate '${path}': Invalid argument`);
      entry.disk.sizeBytes = size.startsWith('>')
        ? Math.max(entry.disk.sizeBytes, Number(size.slice(1)))
        : Number(size);
      files.put(files.follow(path).path, entry);
    }
  },
};
