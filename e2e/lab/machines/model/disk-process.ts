import type { Blocks } from '../streams/records.ts';
import { CLOSE_DELAY_MS, type DiskProcess } from '../streams/writer.ts';
import type { Computer, Process } from './computer.ts';
import { isBlocked, readableDisk, submit, write } from './kernel/io.ts';
import type { Device, Disk, Resource } from './kernel/state.ts';

type Handle = { disk: Disk } | { resource: Resource; device: Device };

function open({ files, minors }: Computer, path: string): Handle {
  const entry = files.open(path);
  if (entry?.kind === 'image' || entry?.kind === 'device') return entry;
  const drbd = entry?.kind === 'drbd' ? minors.get(entry.minor) : undefined;
  if (!drbd) throw new Error(`cannot open ${path}: No such file or directory`);
  if (drbd.device.role !== 'Primary') throw new Error(`cannot open ${path}: Read-only file system`);
  return drbd;
}

/** A guest's process. Killed during blocked I/O, it lives on, holding its disks, until that I/O returns. */
export class ModelDiskProcess implements DiskProcess, Process {
  readonly died: Promise<'killed' | 'power-off'>;
  readonly minors: readonly number[];
  isDead = false;
  private readonly computer: Computer;
  private readonly handles: Handle[];
  private readonly pid: number;
  private resolveDied: ((cause: 'killed' | 'power-off') => void) | undefined;
  private isInIo = false;
  private isKilled = false;

  constructor(computer: Computer, paths: readonly string[]) {
    this.computer = computer;
    this.handles = paths.map((path) => open(computer, path));
    this.minors = this.handles.flatMap((handle) => ('device' in handle ? [handle.device.minor] : []));
    this.countOpens(1);
    this.pid = computer.addProcess(this);
    this.died = new Promise((resolve) => (this.resolveDied = resolve));
  }

  read(position: number): Promise<Blocks> {
    return this.perform(position, (handle) => {
      const disk = 'disk' in handle ? handle.disk : readableDisk(handle.resource, handle.device);
      return disk && !disk.failed ? disk.blocks : undefined;
    });
  }

  async write(position: number, block: number, text: string): Promise<void> {
    const target = this.handles[position];
    if (target && 'resource' in target && !this.isDead) submit(target.resource, target.device, block, text);
    await this.perform(position, (handle) => {
      if ('disk' in handle) return handle.disk.failed ? undefined : handle.disk.blocks.set(block, text);
      return write(handle.resource, handle.device, block, text) === 'done' || undefined;
    });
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
    setTimeout(() => this.countOpens(-1), CLOSE_DELAY_MS).unref();
  }

  /** `io` returns undefined for an I/O error. */
  private async perform<T>(position: number, io: (handle: Handle) => T | undefined): Promise<T> {
    const handle = this.handles[position];
    this.isInIo = true;
    while (!this.isDead && handle && 'resource' in handle && isBlocked(handle.resource)) {
      await this.computer.network.unblocked(handle.resource);
    }
    this.isInIo = false;
    const result = handle && !this.isDead ? io(handle) : undefined;
    if (this.isKilled) this.end('killed');
    if (result === undefined || this.isDead) throw new Error('Input/output error');
    return result;
  }

  private countOpens(change: number): void {
    for (const handle of this.handles) if ('device' in handle) handle.device.openCount += change;
  }
}
