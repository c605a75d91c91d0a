import { CLOSE_DELAY_MS, type DiskProcess } from '../streams/writer.ts';
import { STREAM_BLOCKS, type Blocks } from '../streams/records.ts';
import type { Job } from './channel.ts';
import type { Mounts } from './mounts.ts';
import type { QemuNode } from './qemu-node.ts';

const KILLED = 137;

/** The lab's end of guest/disks.pl. It takes one request at a time. */
export class RealDiskProcess implements DiskProcess {
  readonly died: Promise<'killed' | 'power-off'>;
  isDead = false;
  private readonly job: Job;
  private readonly failed: Promise<never>;
  private onReply: ((line: string) => void) | undefined;

  static async open(
    node: QemuNode,
    mode: 'read-only' | 'read-write',
    paths: readonly string[],
    mounts?: Mounts,
  ): Promise<RealDiskProcess> {
    const process = new RealDiskProcess(node, mode, paths, mounts);
    await process.reply();
    return process;
  }

  private constructor(
    node: QemuNode,
    mode: string,
    private readonly paths: readonly string[],
    private readonly mounts?: Mounts,
  ) {
    this.job = node.start('exec', ['perl', '/lab/disks.pl', mode, ...paths], (line) => this.onReply?.(line));
    const exited = this.job.exited.catch(() => 'power-off' as const);
    void exited.then(() => mounts?.release());
    this.died = new Promise((resolve) => {
      void exited.then((end) => {
        this.isDead = end === KILLED || end === 'power-off';
        if (this.isDead) resolve(end === KILLED ? 'killed' : 'power-off');
      });
    });
    this.failed = exited.then((end) => Promise.reject(new Error(this.job.stderr.trim() || `ended with ${end}`)));
  }

  async read(disk: number, blockCount = STREAM_BLOCKS): Promise<Blocks> {
    this.job.send(`read ${disk} ${blockCount}`);
    const [, ...entries] = (await this.reply()).split('\t');
    return new Map(entries.map((entry) => [parseInt(entry), entry.slice(entry.indexOf(' ') + 1)]));
  }

  async write(disk: number, block: number, text: string): Promise<void> {
    this.job.send(`write ${disk} ${block} ${text}`);
    await this.reply();
  }

  async markMigrated(disk: number): Promise<void> {
    await this.mounts?.markMigrated(this.paths[disk] ?? '');
  }

  release(): void {
    setTimeout(() => this.job.kill(), CLOSE_DELAY_MS).unref();
  }

  async close(): Promise<void> {
    this.job.kill();
    await this.job.exited;
  }

  private reply(): Promise<string> {
    return Promise.race([new Promise<string>((resolve) => (this.onReply = resolve)), this.failed]);
  }
}
