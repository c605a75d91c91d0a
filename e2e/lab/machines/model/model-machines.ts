import type { NodeHost } from '@site-recovery/agent';
import {
  kubeletPath,
  lookUp,
  machinesOfSites,
  type Attachment,
  type DiskSource,
  type DrbdMajor,
  type GuestSpec,
  type Machine,
  type Machines,
  type VolumeContents,
  type VolumeSpec,
} from '../machines.ts';
import { describeContents } from '../streams/records.ts';
import { Streams } from '../streams/streams.ts';
import type { DiskProcess } from '../streams/writer.ts';
import { ModelDiskProcess } from './disk-process.ts';
import { detach } from './kernel/disks.ts';
import { ModelNode } from './model-node.ts';
import { Network } from './network.ts';
import { diskOf, ModelVolumes, prepareImage, type Volume } from './volumes.ts';

const NODES_PER_SITE = 2;
const WRITE_INTERVAL_MS = 20;

/** Runs `act` at once, and turns what it throws into a rejection. */
const promised = <T>(act: () => T): Promise<T> => new Promise((resolve) => resolve(act()));

/** Nodes, disks and DRBD as data in this process. */
export class ModelMachines extends Streams implements Machines {
  readonly nodes: readonly Machine[];
  private readonly network = new Network();
  private readonly storage = new ModelVolumes();
  private readonly byName: Map<string, ModelNode>;

  constructor(sites: readonly string[], major: DrbdMajor) {
    super(WRITE_INTERVAL_MS);
    this.nodes = machinesOfSites(sites, NODES_PER_SITE);
    this.byName = new Map(this.nodes.map((machine) => [machine.name, new ModelNode(machine, major, this.network)]));
  }

  host(node: string): NodeHost {
    return this.node(node);
  }

  createVolume(spec: VolumeSpec): Promise<void> {
    return promised(() => this.storage.create(spec));
  }

  expandVolume(volume: string, sizeBytes: number): Promise<void> {
    return promised(() => this.storage.expand(volume, sizeBytes));
  }

  deleteVolume(volume: string): Promise<void> {
    return promised(() => void this.storage.volumes.delete(volume));
  }

  failVolume(volume: string, failed = true): Promise<void> {
    return promised(() => {
      const disk = diskOf(this.storage.get(volume));
      if (!disk) throw new Error(`Volume ${volume} holds no disk yet`);
      disk.failed = failed;
      for (const { computer } of failed ? this.byName.values() : []) {
        for (const { resource, device } of computer?.minors.values() ?? []) {
          const usesDisk = [device.backing?.data, device.backing?.meta].some((used) => used?.blocks === disk.blocks);
          if (usesDisk) this.network.change(resource, () => detach(resource, device, true));
        }
      }
    });
  }

  wipeVolume(volume: string): void {
    delete diskOf(this.storage.get(volume))?.metadata;
  }

  readVolume(volume: string): Promise<VolumeContents> {
    return promised(() => {
      const disk = diskOf(this.storage.get(volume));
      return describeContents(disk?.sizeBytes ?? 0, disk?.blocks ?? new Map());
    });
  }

  createSnapshots(snapshots: readonly { name: string; volume: string }[]): Promise<void> {
    return promised(() => {
      for (const { name, volume } of snapshots)
        this.storage.snapshots.set(name, structuredClone(this.storage.get(volume)));
    });
  }

  deleteSnapshot(name: string): Promise<void> {
    return promised(() => void this.storage.snapshots.delete(name));
  }

  attach(attachment: Attachment): Promise<void> {
    return promised(() => {
      const { running } = this.node(attachment.node);
      const { files } = running;
      const { mode, entry } = this.volumeFor(attachment.node, attachment.volume);
      const path = kubeletPath(attachment, mode);
      if (entry.kind !== 'device') return files.put(path, entry);
      const target = `/dev/vdb${entry.minor}`;
      running.addDevice(target, entry);
      files.put(path, { kind: 'link', target });
    });
  }

  detach(attachment: Attachment): Promise<void> {
    return promised(() => {
      const { computer } = this.node(attachment.node);
      for (const mode of ['Block', 'Filesystem'] as const) computer?.files.remove(kubeletPath(attachment, mode));
    });
  }

  setLink(up: boolean): Promise<void> {
    return promised(() => this.network.setLink(up));
  }

  powerOff(node: string): Promise<void> {
    return promised(() => this.node(node).powerOff());
  }

  powerOn(node: string): Promise<void> {
    return promised(() => this.node(node).powerOn());
  }

  isPoweredOn(node: string): boolean {
    return this.node(node).computer !== undefined;
  }

  setSyncSpeed(bytesPerSecond: number | undefined): Promise<void> {
    return promised(() => void (this.network.syncBytesPerSecond = bytesPerSecond));
  }

  close(): Promise<void> {
    return promised(() => this.byName.forEach((node) => node.powerOff()));
  }

  protected async openDisks({ node, disks }: Omit<GuestSpec, 'vm'>): Promise<DiskProcess> {
    const paths = disks.map(({ source }) => this.guestPath(node, source));
    const process = new ModelDiskProcess(this.node(node).running, paths);
    try {
      for (const [position, { source }] of disks.entries())
        if ('path' in source && source.isFilesystem) await process.mount(position);
    } catch (error) {
      process.release();
      throw error;
    }
    return process;
  }

  private node(name: string): ModelNode {
    return lookUp(this.byName, 'node', name);
  }

  private volumeFor(node: string, name: string): Volume {
    const volume = this.storage.get(name);
    if (volume.site !== this.node(node).machine.site) throw new Error(`Volume ${name} is not on the site of ${node}`);
    return volume;
  }

  private guestPath(node: string, source: DiskSource): string {
    if ('path' in source) return source.path;
    const path = `/run/volumes/${source.volume}`;
    this.node(node).running.files.put(path, prepareImage(this.volumeFor(node, source.volume)));
    return path;
  }
}
