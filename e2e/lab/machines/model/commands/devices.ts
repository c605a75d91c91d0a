import type { Computer } from '../computer.ts';
import { Exit, notModelled, parseArguments, type Command } from './command.ts';

const LOOP_MAJOR = 7;

function loopsOver({ files, loops }: Computer, file: string): string[] {
  const entry = files.open(file);
  return [...loops].filter(([, { image }]) => entry?.kind === 'image' && image === entry.disk).map(([path]) => path);
}

function createLoop({ files, loops }: Computer, file: string): string {
  const entry = files.open(file);
  if (entry?.kind !== 'image')
    throw new Exit(1, `losetup: ${file}: failed to set up loop device: No such file or directory`);
  let minor = 0;
  while (loops.has(`/dev/loop${minor}`)) minor++;
  const [path, disk] = [`/dev/loop${minor}`, { ...entry.disk }];
  loops.set(path, { file, image: entry.disk, disk });
  files.put(path, { kind: 'device', disk, major: LOOP_MAJOR, minor });
  return path;
}

const losetup: Command = (computer, args, print) => {
  const { options, operands } = parseArguments(args, ['associated', 'output']);
  const [operand = ''] = operands;
  const associated = options.get('associated');
  if (associated !== undefined) {
    const namesOnly = options.get('output') === 'NAME' && options.has('noheadings');
    for (const path of loopsOver(computer, associated)) print(namesOnly ? path : `${path}: []: (${associated})`);
    return;
  }
  if (options.has('find')) {
    const [existing] = options.has('nooverlap') ? loopsOver(computer, operand) : [];
    return print(existing ?? createLoop(computer, operand));
  }
  if (!options.has('set-capacity') && !options.has('detach')) throw notModelled(`losetup ${args.join(' ')}`);
  const loop = computer.loops.get(operand);
  if (!loop) throw new Exit(1, `losetup: ${operand}: failed to use device: No such device or address`);
  if (options.has('set-capacity')) {
    loop.disk.sizeBytes = loop.image.sizeBytes;
  } else {
    computer.loops.delete(operand);
    computer.files.remove(operand);
  }
};

/** The parts of util-linux, procps and iproute2 that the agent uses. */
export const deviceCommands: Record<string, Command> = {
  losetup,
  blockdev({ files, minors }, args, print) {
    const { options, operands } = parseArguments(args);
    if (!options.has('getsize64')) throw notModelled(`blockdev ${args.join(' ')}`);
    for (const path of operands) {
      const entry = files.open(path);
      const drbd = entry?.kind === 'drbd' ? minors.get(entry.minor)?.device : undefined;
      if (!entry) throw new Exit(1, `blockdev: cannot open ${path}: No such file or directory`);
      if (drbd?.role === 'Secondary') throw new Exit(1, `blockdev: cannot open ${path}: Wrong medium type`);
      const sized = entry.kind === 'device' ? entry.disk : drbd;
      if (!sized) throw new Exit(1, 'blockdev: ioctl error on BLKGETSIZE64: Inappropriate ioctl for device');
      print(String(sized.sizeBytes));
    }
  },
  kill({ processes }, args) {
    if (!args.some((argument) => /^(-9|-?(SIG)?KILL)$/.test(argument))) throw notModelled(`kill ${args.join(' ')}`);
    const pids = args.filter((argument) => /^\d+$/.test(argument)).map(Number);
    const gone = pids.find((pid) => !processes.has(pid));
    for (const pid of pids) processes.get(pid)?.end('killed');
    if (gone !== undefined) throw new Exit(1, `kill: (${gone}): No such process`);
  },
  ip({ machine }, args, print) {
    if (!args.includes('-json') || !args.includes('address')) throw notModelled(`ip ${args.join(' ')}`);
    const link = (ifname: string, local: string, prefixlen: number, scope: string): object => ({
      ifname,
      addr_info: [{ family: 'inet', local, prefixlen, scope }],
    });
    print(JSON.stringify([link('lo', '127.0.0.1', 8, 'host'), link('eth0', machine.address, 24, 'global')]));
  },
};
