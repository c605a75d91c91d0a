import type { Blocks } from '../streams/records.ts';
import { CLOSE_DELAY_MS, type DiskProcess } from '../streams/writer.ts';
import { ioError, openPath, type BlockDevice, type Io } from './block/block-device.ts';
import { format, labelOf, setMark } from './block/file-system.ts';
import type { Computer, Process } from './computer.ts';

/** A guest's process. Killed during blocked I/O, it lives on, holding its disks, until that I/O returns. */
export class ModelDiskProcess implements DiskProcess, Process {
  readonly died: Promise<'killed' | 'power-off'>;
  readonly devices: readonly BlockDevice[];
  isDead = false;
  private readonly computer: Computer;
  private readonly pid: number;
  private resolveDied: ((cause: 'killed' | 'power-off') => void) | undefined;
  private isInIo = false;
  private isKilled = false;

  constructor(computer: Computer, paths: readonly string[]) {
    this.computer = computer;
    this.devices = paths.map((path) => openPath(computer, path));
    for (const device of this.devices) device.hold(1);
    this.pid = computer.addProcess(this);
    this.died = new Promise((resolve) => (this.resolveDied = resolve));
  }

  read(position: number): Promise<Blocks> {
    return this.perform(position, 'read');
  }

  async write(position: number, block: number, text: string): Promise<void> {
    await this.perform(position, { block, text });
  }

  /** As kubelet does, it formats a device that has no file system. */
  async mount(position: number): Promise<void> {
    const device = this.deviceAt(position);
    if ((await labelOf(device)) === undefined) await format(device, '');
  }

  async markMigrated(position: number): Promise<void> {
    await setMark(this.deviceAt(position), true);
  }

  end(cause: 'killed' | 'power-off'): void {
    this.isKilled = true;
    if (this.isInIo && cause === 'killed') return;
    this.isDead = true;
    this.computer.processes.delete(this.pid);
    this.resolveDied?.(cause);
  }

  release(): void {
    this.computer.processes.delete(this.pid);
    setTimeout(() => this.devices.forEach((device) => device.hold(-1)), CLOSE_DELAY_MS).unref();
  }

  private deviceAt(position: number): BlockDevice {
    const device = this.devices[position];
    if (!device || this.isDead) throw ioError();
    return device;
  }

  private async perform(position: number, io: Io): Promise<Blocks> {
    const device = this.deviceAt(position);
    this.isInIo = true;
    const result = await device.perform(io).catch(() => undefined);
    this.isInIo = false;
    if (this.isKilled) this.end('killed');
    if (!result || this.isDead) throw ioError();
    return result;
  }
}
