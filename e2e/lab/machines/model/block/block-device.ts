// What a process, or a device on top, can do with a block device.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Blocks } from '../../streams/records.ts';
import type { Computer } from '../computer.ts';
import { isBlocked, readableDisk, submit, write } from '../kernel/io.ts';
import type { Device, Disk, Resource } from '../kernel/state.ts';

export const DRBD_MAJOR = 147;

/** How often I/O that is queued, for want of a path, looks for one. */
const REQUEUE_MS = 10;

export type Io = { block: number; text: string } | 'read';

export interface BlockDevice {
  readonly sizeBytes: number;
  /** `major:minor`. */
  readonly number?: string;
  /** Waits while the device is frozen, and rejects on an I/O error. A write resolves to nothing of use. */
  perform(io: Io): Promise<Blocks>;
  /** Counts an open, or a close. */
  hold(change: 1 | -1): void;
}

export const WRITTEN: Blocks = new Map();

export const ioError = (): Error => new Error('Input/output error');

export async function until(computer: Computer, isOver: () => boolean): Promise<void> {
  while (computer.isOn && !isOver()) await sleep(REQUEUE_MS, undefined, { ref: false });
  if (!computer.isOn) throw ioError();
}

const plainDevice = (computer: Computer, disk: Disk): BlockDevice => ({
  get sizeBytes(): number {
    return disk.sizeBytes;
  },
  hold: () => undefined,
  perform(io): Promise<Blocks> {
    if (disk.failed || !computer.isOn) return Promise.reject(ioError());
    return Promise.resolve(io === 'read' ? disk.blocks : disk.blocks.set(io.block, io.text));
  },
});

const drbdDevice = (computer: Computer, resource: Resource, device: Device): BlockDevice => ({
  number: `${DRBD_MAJOR}:${device.minor}`,
  get sizeBytes(): number {
    return device.sizeBytes;
  },
  hold: (change) => void (device.openCount += change),
  async perform(io): Promise<Blocks> {
    if (io !== 'read' && computer.isOn) submit(resource, device, io.block, io.text);
    while (computer.isOn && isBlocked(resource)) await computer.network.unblocked(resource);
    if (!computer.isOn) throw ioError();
    const disk = readableDisk(resource, device);
    if (io === 'read' ? !disk || disk.failed : write(resource, device, io.block, io.text) !== 'done') throw ioError();
    return disk?.blocks ?? WRITTEN;
  },
});

export function openNumber(computer: Computer, number: string, name = number): BlockDevice {
  const [major, minor = -1] = number.split(':').map(Number);
  const drbd = major === DRBD_MAJOR ? computer.minors.get(minor) : undefined;
  if (drbd && drbd.device.role !== 'Primary') throw new Error(`cannot open ${name}: Read-only file system`);
  const device = drbd ? drbdDevice(computer, drbd.resource, drbd.device) : computer.stackedDevices.get(number);
  if (!device) throw new Error(`cannot open ${name}: No such file or directory`);
  return device;
}

export function openPath(computer: Computer, path: string): BlockDevice {
  const entry = computer.files.open(path);
  if (entry?.kind === 'image' || entry?.kind === 'device') return plainDevice(computer, entry.disk);
  if (entry?.kind === 'drbd') return openNumber(computer, `${DRBD_MAJOR}:${entry.minor}`, path);
  return openNumber(computer, entry?.kind === 'stacked' ? `${entry.major}:${entry.minor}` : '', path);
}
