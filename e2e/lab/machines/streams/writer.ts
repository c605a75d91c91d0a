import { setTimeout as sleep } from 'node:timers/promises';
import type { Guest, GuestEnd } from '../machines.ts';
import type { Ledger } from './ledger.ts';
import { formatWrite, STREAM_BLOCKS, type Blocks } from './records.ts';

/** A process on a node that holds a guest's disks open. Disks are addressed by position. */
export interface DiskProcess {
  /** Both calls wait while the disk is frozen, and reject on an I/O error or once the process is gone. */
  read(disk: number): Promise<Blocks>;
  write(disk: number, block: number, text: string): Promise<void>;
  /** Lets the disks go, a little late. */
  release(): void;
  /** Resolves if something other than `release` ends the process. */
  readonly died: Promise<'killed' | 'power-off'>;
  readonly isDead: boolean;
}

export interface WriterOptions {
  vm: string;
  site: string;
  diskNames: readonly string[];
  process: DiskProcess;
  ledger: Ledger;
  intervalMs: () => number;
  /** Told what each disk, by name, held before the first write. */
  onStart: (disks: ReadonlyMap<string, Blocks>) => void;
}

/** Kubelet closes a block volume some time after its VM is gone. */
export const CLOSE_DELAY_MS = 300;

/** An audit does not wait longer than this for a frozen guest. */
const CHECK_PATIENCE_MS = 2000;

/** One run of a VM: checks what its disks hold, then writes to them in turn, one write at a time. */
export class Writer implements Guest {
  readonly ended: Promise<GuestEnd>;
  private readonly options: WriterOptions;
  private readonly run: number;
  private stopping = false;
  private frozen = false;
  private writing: Promise<void> | undefined;
  private wake: (() => void) | undefined;
  private checkRequests: (() => void)[] = [];
  private pendingSince: number | undefined;

  constructor(options: WriterOptions) {
    this.options = options;
    this.run = options.ledger.nextRun();
    void options.process.died.then(() => this.wake?.());
    this.ended = this.live();
  }

  get stalledMs(): number {
    return this.pendingSince === undefined ? 0 : Math.round(performance.now() - this.pendingSince);
  }

  async stop(): Promise<void> {
    this.stopping = true;
    this.wake?.();
    await this.ended;
  }

  async freeze(): Promise<void> {
    this.frozen = true;
    await Promise.allSettled([this.writing]);
  }

  thaw(): void {
    this.frozen = false;
  }

  /** Reads the disks back between two writes. */
  async check(): Promise<void> {
    const checked = new Promise<void>((resolve) => this.checkRequests.push(resolve));
    this.wake?.();
    const patience = Math.max(0, CHECK_PATIENCE_MS - this.stalledMs);
    await Promise.race([checked, this.ended, sleep(patience, undefined, { ref: false })]);
  }

  private async live(): Promise<GuestEnd> {
    const { process } = this.options;
    let end: GuestEnd = 'stopped';
    try {
      this.options.onStart(await this.checkDisks());
      for (let count = 0; !this.stopping && !process.isDead;) {
        if (!this.frozen) await (this.writing = this.write(count++));
        await this.rest();
        await this.answerChecks();
      }
    } catch {
      end = 'io-error';
    }
    this.pendingSince = undefined;
    if (process.isDead) end = await process.died;
    process.release();
    return end;
  }

  private async write(count: number): Promise<void> {
    const { vm, site, diskNames, process, ledger } = this.options;
    const position = count % diskNames.length;
    const disk = diskNames[position];
    if (disk === undefined) return;
    const block = Math.floor(count / diskNames.length) % STREAM_BLOCKS;
    const number = ledger.nextNumber();
    const issuedAt = (this.pendingSince = performance.now());
    await process.write(position, block, formatWrite({ vm, number }));
    this.pendingSince = undefined;
    ledger.acknowledge({ run: this.run, site, disk, block, number, issuedAt, acknowledgedAt: performance.now() });
  }

  private async rest(): Promise<void> {
    if (this.stopping || this.checkRequests.length > 0) return;
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, this.options.intervalMs());
      this.wake = (): void => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  private async answerChecks(): Promise<void> {
    if (this.checkRequests.length === 0) return;
    const requests = this.checkRequests.splice(0);
    await this.checkDisks();
    for (const resolve of requests) resolve();
  }

  private async checkDisks(): Promise<Map<string, Blocks>> {
    const { diskNames, process, ledger } = this.options;
    const upTo = ledger.lastNumber;
    const disks = new Map<string, Blocks>();
    for (const [position, disk] of diskNames.entries()) {
      this.pendingSince = performance.now();
      const found = await process.read(position);
      this.pendingSince = undefined;
      ledger.check(disk, found, upTo);
      disks.set(disk, found);
    }
    return disks;
  }
}
