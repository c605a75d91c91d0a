import type { Computer } from '../computer.ts';
import { newMetadata, type Disk, type Metadata } from '../kernel/state.ts';
import { Exit } from './command.ts';
import type { VolumeConfig } from './config.ts';

export function blockDevice({ files }: Computer, path: string): Disk | undefined {
  const entry = files.open(path);
  return entry?.kind === 'device' ? entry.disk : undefined;
}

/** The metadata device of a volume that is not attached. */
function idleDevice(computer: Computer, { minor, metaDisk }: VolumeConfig): Disk {
  const disk = blockDevice(computer, metaDisk);
  if (!disk) throw new Exit(20, `open(${metaDisk}) failed: No such file or directory`);
  if (computer.minors.get(minor)?.device.backing) throw new Exit(20, `Device '${minor}' is configured!`);
  if (disk.failed) throw new Exit(10, 'read failed: Input/output error');
  return disk;
}

export function readMetadata(computer: Computer, volume: VolumeConfig): Metadata {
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
