import { randomUUID } from 'node:crypto';
import { dirname } from 'node:path/posix';
import { BLOCK_BYTES, STREAM_BLOCKS } from '../streams/records.ts';
import type { QemuNode } from './qemu-node.ts';

/** The file systems of one guest's local volumes, which kubelet would format, mount and unmount. */
export class Mounts {
  private readonly folders: string[] = [];

  constructor(private readonly node: QemuNode) {}

  /** Resolves to the file that stands for the guest's state. */
  async fileOn(device: string): Promise<string> {
    const { node } = this;
    const folder = `/run/mounts/${randomUUID()}`;
    const file = `${folder}/state`;
    await node.mustRun('blockdev', '--getsize64', device);
    if ((await node.run('blkid', ['-p', device])).exitCode !== 0) await node.mustRun('mke2fs', '-qFt', 'ext4', device);
    await node.mustRun('mkdir', '-p', folder);
    await node.mustRun('busybox', 'mount', '-t', 'ext4', '-o', 'sync', device, folder);
    this.folders.push(folder);
    await node.mustRun('truncate', '--size', STREAM_BLOCKS * BLOCK_BYTES, file);
    return file;
  }

  async markMigrated(file: string): Promise<void> {
    await this.node.mustRun('mkdir', '-p', `${dirname(file)}/meta`);
    await this.node.mustRun('truncate', '--size', 0, `${dirname(file)}/meta/migrated`);
  }

  /** A node that has lost power has nothing mounted. */
  async release(): Promise<void> {
    await Promise.allSettled(this.folders.splice(0).map((folder) => this.node.run('busybox', ['umount', folder])));
  }
}
