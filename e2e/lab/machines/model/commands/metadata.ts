import type { Computer } from '../computer.ts';
import { newMetadata, type Disk, type Metadata } from '../kernel/state.ts';
import { Exit, notModelled, parseArguments, type Command } from './command.ts';
import type { VolumeConfig } from './config.ts';

type Place = Pick<VolumeConfig, 'minor' | 'metaDisk'>;

export function blockDevice({ files }: Computer, path: string): Disk | undefined {
  const entry = files.open(path);
  return entry?.kind === 'device' ? entry.disk : undefined;
}

/** The metadata device of a volume that is not attached. */
function idleDevice(computer: Computer, { minor, metaDisk }: Place): Disk {
  const disk = blockDevice(computer, metaDisk);
  if (!disk) throw new Exit(20, `open(${metaDisk}) failed: No such file or directory`);
  if (computer.minors.get(minor)?.device.backing) throw new Exit(20, `Device '${minor}' is configured!`);
  if (disk.failed) throw new Exit(10, 'read failed: Input/output error');
  return disk;
}

export function readMetadata(computer: Computer, volume: Place): Metadata {
  const { metadata } = idleDevice(computer, volume);
  if (!metadata) throw new Exit(1, 'No valid meta data found');
  return metadata;
}

export function createMetadata(computer: Computer, volume: VolumeConfig, force: boolean): void {
  const disk = idleDevice(computer, volume);
  if (disk.metadata && !force) throw new Exit(1, 'Valid meta data seems to be in place.');
  disk.metadata = newMetadata();
}

/** The line that `get-gi` prints: four UUIDs, then seven flags. */
export function formatGenerations(metadata: Metadata): string {
  const { generations, disk, primary, connected, peerIsBehind, crashed } = metadata;
  const uuids = [generations.current | BigInt(primary), generations.bitmap, ...generations.history];
  const consistent = disk !== 'Inconsistent';
  const flags = [consistent, consistent && disk !== 'Outdated', primary, connected, false, peerIsBehind, crashed];
  return [...uuids.map((uuid) => uuid.toString(16).toUpperCase().padStart(16, '0')), ...flags.map(Number)].join(':');
}

export const drbdmeta: Command = (computer, args, print) => {
  const [minor, format, metaDisk = '', , verb, value = ''] = parseArguments(args).operands;
  const [, current] = /^([0-9A-F]{16}):0:0:0:1:1$/.exec(value) ?? [];
  const isKnown = verb === 'get-gi' || (verb === 'set-gi' && current !== undefined);
  if (computer.major !== 9 || format !== 'v09' || !isKnown) throw notModelled(`drbdmeta ${args.join(' ')}`);
  const metadata = readMetadata(computer, { minor: Number(minor), metaDisk });
  if (current === undefined) return print(formatGenerations(metadata));
  metadata.generations.current = BigInt(`0x${current}`) & ~1n;
  metadata.disk = 'UpToDate';
};
