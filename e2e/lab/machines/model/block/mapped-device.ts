// A device of the device mapper, with one linear, multipath or error target.
import { BLOCK_BYTES, type Blocks } from '../../streams/records.ts';
import type { Computer } from '../computer.ts';
import { ioError, until, type BlockDevice, type Io } from './block-device.ts';

export const MAPPER_MAJOR = 253;

export interface Table {
  text: string;
  target: 'linear' | 'multipath' | 'error';
  sizeBytes: number;
  offsetBytes: number;
  source?: BlockDevice;
  queues: boolean;
  hasFailedPath?: boolean;
}

export class MappedDevice implements BlockDevice {
  readonly number: string;
  openCount = 0;
  isDeferred = false;
  private inactive?: Table;
  private isSuspended = false;
  /** I/O that has been handed to the source. What waits for a path does not count. */
  private inFlight = 0;

  constructor(
    private readonly computer: Computer,
    public name: string,
    readonly uuid: string,
    readonly minor: number,
    public table: Table,
  ) {
    this.number = `${MAPPER_MAJOR}:${minor}`;
    table.source?.hold(1);
    computer.mapped.set(name, this);
    computer.stackedDevices.set(this.number, this);
    computer.files.put(`/dev/dm-${minor}`, { kind: 'stacked', major: MAPPER_MAJOR, minor });
  }

  get sizeBytes(): number {
    return this.table.sizeBytes;
  }

  hold(change: 1 | -1): void {
    this.openCount += change;
    if (this.isDeferred && this.openCount === 0) this.remove();
  }

  async perform(io: Io): Promise<Blocks> {
    const mustWait = (): boolean => this.isSuspended || (!!this.table.hasFailedPath && this.table.queues);
    for (;;) {
      if (mustWait()) await until(this.computer, () => !mustWait());
      const { table } = this;
      if (!table.source || table.hasFailedPath) throw ioError();
      this.inFlight++;
      try {
        return await mapped(table, table.source, io);
      } catch (error) {
        if (table.target !== 'multipath') throw error;
        table.hasFailedPath = true;
      } finally {
        this.inFlight--;
      }
    }
  }

  load(table: Table): void {
    table.source?.hold(1);
    this.inactive?.source?.hold(-1);
    this.inactive = table;
  }

  async resume(): Promise<void> {
    this.isSuspended = true;
    if (this.inFlight > 0) await until(this.computer, () => this.inFlight === 0);
    if (this.inactive) this.table.source?.hold(-1);
    Object.assign(this, { table: this.inactive ?? this.table, inactive: undefined, isSuspended: false });
  }

  remove(): void {
    const { mapped: all, stackedDevices, files } = this.computer;
    all.delete(this.name);
    stackedDevices.delete(this.number);
    files.remove(`/dev/dm-${this.minor}`);
    for (const table of [this.table, this.inactive]) table?.source?.hold(-1);
  }
}

async function mapped({ offsetBytes, sizeBytes }: Table, source: BlockDevice, io: Io): Promise<Blocks> {
  const first = offsetBytes / BLOCK_BYTES;
  if (io !== 'read') return source.perform({ ...io, block: io.block + first });
  const shifted = [...(await source.perform(io))].map(([block, text]) => [block - first, text] as const);
  return new Map(shifted.filter(([block]) => block >= 0 && block < sizeBytes / BLOCK_BYTES));
}
