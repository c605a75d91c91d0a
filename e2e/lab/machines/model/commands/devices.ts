import type { Computer } from '../computer.ts';
import { Exit, notModelled, parseArguments, type Command } from './command.ts';

const LOOP_MAJOR = 7;
const SECTOR_BYTES = 512;

function loopsOver({ files, loops }: Computer, file: string): string[] {
  const entry = files.open(file);
  return [...loops].filter(([, { image }]) => entry?.kind === 'image' && image === entry.disk).map(([path]) => path);
}

function createLoop(computer: Computer, file: string): string {
  const { files, loops } = computer;
  const entry = files.open(file);
  if (entry?.kind !== 'image')
    throw new Exit(1, `losetup: ${file}: failed to set up loop device: No such file or directory`);
  let minor = 0;
  while (loops.has(`/dev/loop${minor}`)) minor++;
  const path = `/dev/loop${minor}`;
  const disk = {
    ...entry.disk,
    file: entry.disk,
    get failed(): boolean | undefined {
      return entry.disk.failed;
    },
  };
  loops.set(path, { file, image: entry.disk, disk });
  computer.addDevice(path, { kind: 'device', disk, major: LOOP_MAJOR, minor });
  return path;
}

const losetup: Command = (computer, args, print) => {
  const { options, operands } = parseArguments(args, ['j', 'O']);
  const [operand = ''] = operands;
  const associated = options.get('j');
  if (associated !== undefined) {
    const namesOnly = options.get('O') === 'NAME' && options.has('n');
    for (const path of loopsOver(computer, associated)) print(namesOnly ? path : `${path}: []: (${associated})`);
    return;
  }
  if (options.has('f')) return print(createLoop(computer, operand));
  if (!options.has('c') && !options.has('d')) throw notModelled(`losetup ${args.join(' ')}`);
  const loop = computer.loops.get(operand);
  if (!loop) throw new Exit(1, `losetup: ${operand}: failed to use device: No such device or address`);
  if (options.has('c')) {
    loop.disk.sizeBytes = loop.image.sizeBytes;
  } else {
    computer.loops.delete(operand);
    computer.files.remove(operand);
  }
};

/** The parts of util-linux and procps that the agent uses. */
export const deviceCommands: Record<string, Command> = {
  losetup,
  blockdev({ files, minors, stackedDevices }, args, print) {
    const { options, operands } = parseArguments(args);
    if (!options.has('getsize64')) throw notModelled(`blockdev ${args.join(' ')}`);
    for (const path of operands) {
      const entry = files.open(path);
      const drbd = entry?.kind === 'drbd' ? minors.get(entry.minor)?.device : undefined;
      if (!entry) throw new Exit(1, `blockdev: cannot open ${path}: No such file or directory`);
      if (drbd?.role === 'Secondary') throw new Exit(1, `blockdev: cannot open ${path}: Wrong medium type`);
      const stacked = entry.kind === 'stacked' ? stackedDevices.get(`${entry.major}:${entry.minor}`) : undefined;
      const sized = entry.kind === 'device' ? entry.disk : (drbd ?? stacked);
      if (!sized) throw new Exit(1, 'blockdev: ioctl error on BLKGETSIZE64: Inappropriate ioctl for device');
      print(String(sized.sizeBytes));
      if (options.has('getss')) print(String((entry.kind === 'device' && entry.disk.sectorBytes) || SECTOR_BYTES));
    }
  },
  kill({ processes }, args) {
    if (!args.some((argument) => /^(-9|-?(SIG)?KILL)$/.test(argument))) throw notModelled(`kill ${args.join(' ')}`);
    const pids = args.filter((argument) => /^\d+$/.test(argument)).map(Number);
    const gone = pids.find((pid) => !processes.has(pid));
    for (const pid of pids) processes.get(pid)?.end('killed');
    if (gone !== undefined) throw new Exit(1, `kill: (${gone}): No such process`);
  },
  lsfd({ processes }, args, print) {
    const query = parseArguments(args, ['o', 'Q']).options.get('Q') ?? '';
    const wanted = query.split(' or ').map((test) => /^\(?MAJ:MIN == "(\d+:\d+)"\)?$/.exec(test)?.[1]);
    if (wanted.includes(undefined)) throw notModelled(`lsfd's query ${query}`);
    for (const [pid, { devices }] of processes) {
      for (const { number } of devices) if (wanted.includes(number)) print(String(pid));
    }
  },
  modprobe({ files }, [module = '']) {
    if (files.open(`/etc/modprobe.d/no-${module}.conf`))
      throw new Exit(1, `modprobe: FATAL: Module ${module} not found`);
    files.makeFolder(`/sys/module/${module}`);
  },
};
