// Device-mapper devices. They are reached as /dev/dm-N, so that nothing here waits for udev, or wakes it.
import type { NodeHost } from '../node-host.ts';
import { linesOf, run } from '../node/run.ts';

export interface MappedDevice {
  name: string;
  uuid: string;
  /** `major:minor`. */
  number: string;
  path: string;
  isOpen: boolean;
}

/** What a device does with its I/O. */
export interface Table {
  /** A multipath table keeps the I/O that its source fails, and can never become a linear one. */
  kind: 'linear' | 'multipath' | 'error';
  sizeBytes: number;
  /** `major:minor`. */
  source?: string;
  offsetBytes?: number;
  /** For a multipath table: I/O waits while the source is gone. */
  queues?: boolean;
}

const SECTOR_BYTES = 512;
const NO_UDEV = ['--noudevsync', '--noudevrules'];
/** A swap of tables waits for the I/O that is under way, which a freeze may hold. */
const SWAP_TIMEOUT_MS = 5000;

function render({ kind, sizeBytes, source, offsetBytes = 0, queues }: Table): string {
  const features = queues ? '3 queue_if_no_path queue_mode bio' : '2 queue_mode bio';
  const targets = {
    linear: `linear ${source} ${offsetBytes / SECTOR_BYTES}`,
    multipath: `multipath ${features} 0 1 1 round-robin 0 1 1 ${source} 1`,
    error: 'error',
  };
  return `0 ${Math.floor(sizeBytes / SECTOR_BYTES)} ${targets[kind]}`;
}

export async function listDevices(host: NodeHost, prefix: string): Promise<MappedDevice[]> {
  const columns = ['-c', '--noheadings', '--separator', ' ', '-o', 'name,major,minor,open,uuid'];
  const lines = linesOf(await run(host, ['dmsetup', 'info', ...columns, '-S', `name=~^${prefix}`]));
  // With no device at all on the node, it prints a sentence.
  return lines
    .filter((line) => line.startsWith(prefix))
    .map((line) => {
      const [name = '', major, minor, open, uuid = ''] = line.split(' ');
      return { name, uuid, number: `${major}:${minor}`, path: `/dev/dm-${minor}`, isOpen: open !== '0' };
    });
}

/** A device whose making was cut short has no table, and fails all I/O. */
export async function tableOf(host: NodeHost, name: string): Promise<Table> {
  const words = (await run(host, ['dmsetup', 'table', name])).split(' ');
  const kind = words[2] === 'linear' || words[2] === 'multipath' ? words[2] : 'error';
  return {
    kind,
    sizeBytes: Number(words[1] ?? 0) * SECTOR_BYTES,
    source: words.find((word) => /^\d+:\d+$/.test(word)),
  };
}

export const hasFailedPath = async (host: NodeHost, name: string): Promise<boolean> =>
  / \d+:\d+ F /.test(await run(host, ['dmsetup', 'status', name]));

export async function createDevice(host: NodeHost, name: string, uuid: string, table: Table): Promise<void> {
  await run(host, ['dmsetup', 'create', name, '--uuid', uuid, '--table', render(table), ...NO_UDEV]);
}

/** The I/O that waits in the device goes on to the new table. */
export async function replaceTable(host: NodeHost, name: string, table: Table): Promise<void> {
  await run(host, ['dmsetup', 'load', name, '--table', render(table)]);
  await run(host, ['dmsetup', 'resume', name, '--noflush', '--nolockfs', ...NO_UDEV], SWAP_TIMEOUT_MS);
}

export async function removeDevice(host: NodeHost, name: string): Promise<void> {
  await run(host, ['dmsetup', 'remove', name, ...NO_UDEV]);
}

/** The device goes when it is closed, and another can have its name meanwhile. */
export async function retireDevice(host: NodeHost, { name, number }: MappedDevice): Promise<void> {
  const retired = `retired-${name}-${number.replace(':', '-')}`;
  await run(host, ['dmsetup', 'rename', name, retired, ...NO_UDEV]);
  await run(host, ['dmsetup', 'remove', retired, '--deferred', ...NO_UDEV]);
}
