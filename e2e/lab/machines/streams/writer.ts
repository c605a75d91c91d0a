import { setTimeout as sleep } from 'node:timers/promises';
import type { Guest, GuestEnd, GuestSpec, Migration } from '../machines.ts';
import type { Ledger } from './ledger.ts';
import { formatWrite, parseWrite, STREAM_BLOCKS, type Blocks } from './records.ts';

/** A process on a node that holds a guest's disks open. Disks are addressed by position. */
export interface DiskProcess {
  /** Both calls wait while the disk is frozen, and reject on an I/O error or once the process is gone. */
  read(disk: number): Promise<Blocks>;
  write(disk: number, block: number, text: string): Promise<void>;
  /** Leaves KubeVirt's mark on a file system that the guest has migrated away from. */
  markMigrated(disk: number): Promise<void>;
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
  openDisks: (target: Omit<GuestSpec, 'vm'>) => Promise<DiskProcess>;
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
  private process: DiskProcess;
  private move: (() => Promise<void>) | undefined;
  private stopping = false;
  private frozen = false;
  private writing: Promise<void> | undefined;
  private wake: (() => void) | undefined;
  private checkRequests: (() => void)[] = [];
  private pendingSince: number | undefined;

  constructor(options: WriterOptions) {
    this.options = options;
    this.run = options.ledger.nextRun();
    this.process = options.process;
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

  async prepareMigration(target: Omit<GuestSpec, 'vm'>): Promise<Migration> {
    const { diskNames, openDisks } = this.options;
    const disks = diskNames.flatMap((name) => target.disks.find((disk) => disk.name === name) ?? []);
    if (disks.length < diskNames.length) throw new Error(`${target.node} lacks a disk of the guest`);
    const arrival = await openDisks({ ...target, disks });
    const carried = disks.flatMap(({ source }, position) => ('path' in source && source.isFilesystem ? position : []));
    let isAborted = false;
    const complete = (resolve: () => void, reject: (error: unknown) => void): void => {
      this.move = () => this.moveTo(arrival, carried, () => isAborted).then(resolve, reject);
      this.wake?.();
      void this.ended.then(() => reject(new Error('the guest has ended')));
    };
    return {
      complete: () => new Promise(complete),
      abort: (): void => {
        if (isAborted || this.process === arrival) return;
        isAborted = true;
        arrival.release();
      },
    };
  }

  /** Reads the disks back between two writes. */
  async check(): Promise<void> {
    const checked = new Promise<void>((resolve) => this.checkRequests.push(resolve));
    this.wake?.();
    const patience = Math.max(0, CHECK_PATIENCE_MS - this.stalledMs);
    await Promise.race([checked, this.ended, sleep(patience, undefined, { ref: false })]);
  }

  private async live(): Promise<GuestEnd> {
    let end: GuestEnd = 'stopped';
    try {
      this.options.onStart(await this.checkDisks());
      for (let count = 0; !this.stopping && !this.process.isDead;) {
        if (!this.frozen) await (this.writing = this.write(count++));
        await this.rest();
        const { move } = this;
        this.move = undefined;
        await move?.();
        await this.answerChecks();
      }
    } catch {
      end = 'io-error';
    }
    this.pendingSince = undefined;
    if (this.process.isDead) end = await this.process.died;
    this.process.release();
    return end;
  }

  private async moveTo(arrival: DiskProcess, carried: number[], isAborted: () => boolean): Promise<void> {
    const source = this.process;
    for (const position of carried) {
      const blocks = [...(await source.read(position))].filter(([, text]) => parseWrite(text));
      for (const [block, text] of blocks) await arrival.write(position, block, text);
    }
    if (isAborted() || arrival.isDead || source.isDead) throw new Error('the migration was cut short');
    this.process = arrival;
    void arrival.died.then(() => this.wake?.());
    await Promise.allSettled(carried.map((position) => source.markMigrated(position)));
    source.release();
  }

  private async write(count: number): Promise<void> {
    const { vm, site, diskNames, ledger } = this.options;
    const position = count % diskNames.length;
    const disk = diskNames[position];
    if (disk === undefined) return;
    const block = Math.floor(count / diskNames.length) % STREAM_BLOCKS;
    const number = ledger.nextNumber();
    const issuedAt = (this.pendingSince = performance.now());
    await this.process.write(position, block, formatWrite({ vm, number }));
    this.pendingSince = undefined;
    ledger.acknowledge({ run: this.run, site, disk, block, number, issuedAt, acknowledgedAt: performance.now() });
  }

  private async rest(): Promise<void> {
    if (this.stopping || this.move || this.checkRequests.length > 0) return;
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
    const { diskNames, ledger } = this.options;
    const upTo = ledger.lastNumber;
    const disks = new Map<string, Blocks>();
    for (const [position, disk] of diskNames.entries()) {
      this.pendingSince = performance.now();
      const found = await this.process.read(position);
      this.pendingSince = undefined;
      ledger.check(disk, found, upTo);
      disks.set(disk, found);
    }
    return disks;
  }
}
