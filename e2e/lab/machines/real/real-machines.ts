import { createSocket } from 'node:dgram';
import { mkdir, rm } from 'node:fs/promises';
import type { NodeHost } from '@site-recovery/agent';
import {
  lookUp,
  machinesOfSites,
  type Attachment,
  type Guest,
  type GuestSpec,
  type Machine,
  type Machines,
  type MachinesOptions,
  type VolumeContents,
  type VolumeSpec,
} from '../machines.ts';
import { Streams } from '../streams/streams.ts';
import { RealDiskProcess } from './disk-process.ts';
import { buildBootImage } from './image.ts';
import { QemuNode, type LinkEnd } from './qemu-node.ts';
import { RealVolumes, VOLUMES_DISK_BYTES } from './volumes.ts';

const WRITE_INTERVAL_MS = 100;
/** Frames sent here reach nobody, so a cut is silent, as it is between two distant sites. */
const NOBODY = '02:00:00:00:00:ff';

/** One QEMU guest a site, with Debian's kernel and its DRBD module. */
export class RealMachines extends Streams implements Machines {
  readonly nodes: readonly Machine[];
  private readonly byNode: Map<string, RealVolumes>;
  private linkUp = true;

  static async start({ sites, directory, logs }: MachinesOptions): Promise<Machines> {
    for (const folder of [directory, logs]) await mkdir(folder, { recursive: true });
    const image = await buildBootImage(directory);
    const [first, second] = await Promise.all([linkEnd(1), linkEnd(2)]);
    const nodes = machinesOfSites(sites, 1).map((machine, index) => {
      const link = index === 0 ? { own: first, peer: second } : { own: second, peer: first };
      return new QemuNode({ machine, image, directory, link, volumesDiskBytes: VOLUMES_DISK_BYTES, logs });
    });
    await Promise.all(nodes.map((node) => node.createDisks()));
    const machines = new RealMachines(nodes);
    try {
      await Promise.all(machines.nodes.map(({ name }) => machines.powerOn(name)));
    } catch (error) {
      await machines.close();
      throw error;
    }
    return machines;
  }

  private constructor(nodes: QemuNode[]) {
    super(WRITE_INTERVAL_MS);
    this.nodes = nodes.map(({ options }) => options.machine);
    this.byNode = new Map(nodes.map((node) => [node.options.machine.name, new RealVolumes(node)]));
  }

  host(node: string): NodeHost {
    return this.on(node).node;
  }

  async createVolume(spec: VolumeSpec): Promise<void> {
    const machine = this.nodes.find(({ site }) => site === spec.site);
    await this.on(machine?.name ?? spec.site).create(spec);
  }

  async expandVolume(volume: string, sizeBytes: number): Promise<void> {
    await this.holding(volume).expand(volume, sizeBytes);
  }

  deleteVolume(volume: string): Promise<void> {
    for (const { volumes } of this.byNode.values()) volumes.delete(volume);
    return Promise.resolve();
  }

  failVolume(): Promise<void> {
    return Promise.reject(new Error('Only the DRBD model can make a disk fail'));
  }

  async readVolume(volume: string): Promise<VolumeContents> {
    return await this.holding(volume).read(volume);
  }

  async createSnapshots(snapshots: readonly { name: string; volume: string }[]): Promise<void> {
    if (snapshots[0]) await this.holding(snapshots[0].volume).snapshot(snapshots);
  }

  deleteSnapshot(name: string): Promise<void> {
    for (const { snapshots } of this.byNode.values()) snapshots.delete(name);
    return Promise.resolve();
  }

  async attach(attachment: Attachment): Promise<void> {
    await this.on(attachment.node).attach(attachment);
  }

  async detach(attachment: Attachment): Promise<void> {
    await this.on(attachment.node).detach(attachment);
  }

  async startGuest(spec: GuestSpec): Promise<Guest> {
    const storage = this.on(spec.node);
    const paths: string[] = [];
    for (const { source } of spec.disks)
      paths.push('path' in source ? source.path : await storage.guestPath(source.volume));
    const process = await RealDiskProcess.open(storage.node, 'read-write', paths);
    return this.startStream(spec, storage.node.options.machine.site, process);
  }

  async setLink(up: boolean): Promise<void> {
    this.linkUp = up;
    await Promise.all(
      [...this.byNode.values()].filter(({ node }) => node.isOn).map(({ node }) => this.routeToPeer(node)),
    );
  }

  async powerOff(node: string): Promise<void> {
    await this.on(node).node.powerOff();
  }

  async powerOn(name: string): Promise<void> {
    const storage = this.on(name);
    if (storage.node.isOn) return;
    storage.forgetDevices();
    await storage.node.boot();
    await this.routeToPeer(storage.node);
  }

  isPoweredOn(node: string): boolean {
    return this.on(node).node.isOn;
  }

  setSyncSpeed(): Promise<void> {
    return Promise.reject(new Error('Only the DRBD model can be told how fast to sync'));
  }

  async close(): Promise<void> {
    for (const { node } of this.byNode.values()) {
      await node.powerOff();
      await rm(node.volumesDisk, { force: true });
    }
  }

  private on(node: string): RealVolumes {
    return lookUp(this.byNode, 'node', node);
  }

  private holding(volume: string): RealVolumes {
    const storage = [...this.byNode.values()].find(({ volumes }) => volumes.has(volume));
    if (!storage) throw new Error(`The lab has no volume ${volume}`);
    return storage;
  }

  private async routeToPeer(node: QemuNode): Promise<void> {
    const { machine, link } = node.options;
    const mac = this.linkUp ? link.peer.mac : NOBODY;
    for (const { address } of this.nodes.filter((other) => other !== machine)) {
      await node.mustRun('ip', 'neighbour', 'replace', address, 'lladdr', mac, 'dev', 'eth0', 'nud', 'permanent');
    }
  }
}

async function linkEnd(number: number): Promise<LinkEnd> {
  const socket = createSocket('udp4');
  await new Promise<void>((resolve) => socket.bind(0, '127.0.0.1', resolve));
  const { port } = socket.address();
  await new Promise<void>((resolve) => socket.close(resolve));
  return { port, mac: `02:00:00:00:00:0${number}` };
}
