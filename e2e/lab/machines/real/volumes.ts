import { dirname, join } from 'node:path';
import { CHECKOUT } from '../../layout.ts';
import {
  kubeletPath,
  usableImageBytes,
  type Attachment,
  type VolumeContents,
  type VolumeMode,
  type VolumeSpec,
} from '../machines.ts';
import { BLOCK_BYTES, describeContents } from '../streams/records.ts';
import { RealDiskProcess } from './disk-process.ts';
import { runTool } from './packages.ts';
import type { QemuNode } from './qemu-node.ts';

const SECTOR_BYTES = 512;
const SLOT_BYTES = 4 * 2 ** 30;
const SLOTS = 255;
export const VOLUMES_DISK_BYTES = SLOT_BYTES * (SLOTS + 1);

interface Slot {
  number: number;
  sizeBytes: number;
  mode: VolumeMode;
}

/** One site's volumes and snapshots, each a partition of its guests' sparse second disk. Slots are not reused. */
export class RealVolumes {
  readonly volumes = new Map<string, Slot>();
  readonly snapshots = new Map<string, Slot>();
  private usedSlots = 0;
  /** The volumes that each node's kernel knows in this boot. */
  private readonly devices = new Map<QemuNode, Map<Slot, Promise<string>>>();

  constructor(private readonly nodes: readonly QemuNode[]) {}

  /** Any that runs will do for the lab's own work. */
  private get node(): QemuNode {
    return (this.nodes.find(({ isOn }) => isOn) ?? this.nodes[0]) as QemuNode;
  }

  forgetDevices(node: QemuNode): void {
    this.devices.delete(node);
  }

  async create({ name, mode, sizeBytes, imageBytes, snapshot }: VolumeSpec): Promise<void> {
    if (this.volumes.has(name)) return;
    const origin = snapshot === undefined ? undefined : this.snapshots.get(snapshot);
    if (snapshot !== undefined && !origin) throw new Error(`There is no snapshot ${snapshot}`);
    if (mode === 'Filesystem' && this.nodes.length > 1)
      throw new Error('With real DRBD, a site with two nodes has only Block volumes');
    const slot = this.allocate(mode, sizeBytes);
    if (origin) await this.copy(origin, slot);
    else if (mode === 'Filesystem') await this.format(slot);
    this.volumes.set(name, slot);
    if (imageBytes !== undefined && !origin)
      await this.node.mustRun('truncate', '--size', imageBytes, await this.dataPath(this.node, name));
  }

  async expand(name: string, sizeBytes: number): Promise<void> {
    const slot = this.slot(name);
    if (sizeBytes <= slot.sizeBytes) return;
    checkFits(sizeBytes);
    for (const node of this.nodes.filter(({ isOn }) => isOn)) {
      await this.mounted(node, slot);
      if (slot.mode === 'Block')
        await node.mustRun('resizepart', '/dev/vdb', slot.number, Math.ceil(sizeBytes / SECTOR_BYTES));
    }
    slot.sizeBytes = sizeBytes;
  }

  async snapshot(snapshots: readonly { name: string; volume: string }[]): Promise<void> {
    await whilePaused(this.nodes, async () => {
      for (const { name, volume } of snapshots) {
        const origin = this.slot(volume);
        const slot = this.allocate(origin.mode, origin.sizeBytes);
        await this.copy(origin, slot);
        this.snapshots.set(name, slot);
      }
    });
  }

  async read(name: string): Promise<VolumeContents> {
    const path = await this.dataPath(this.node, name);
    const { mode, sizeBytes: deviceBytes } = this.slot(name);
    const sizeBytes = mode === 'Block' ? deviceBytes : Number(await this.node.mustRun('stat', '--format=%s', path));
    const reader = await RealDiskProcess.open(this.node, 'read-only', [path]);
    const blocks = await reader.read(0, Math.ceil(sizeBytes / BLOCK_BYTES));
    await reader.close();
    return describeContents(sizeBytes, blocks);
  }

  async attach(node: QemuNode, attachment: Attachment): Promise<void> {
    const slot = this.slot(attachment.volume);
    const [source, path] = [await this.mounted(node, slot), kubeletPath(attachment, slot.mode)];
    await node.mustRun('mkdir', '-p', slot.mode === 'Block' ? dirname(path) : path);
    if (slot.mode === 'Block') await node.mustRun('ln', '-sfn', source, path);
    else if (!(await isMounted(node, path))) await node.mustRun('busybox', 'mount', '--bind', source, path);
  }

  async detach(node: QemuNode, attachment: Attachment): Promise<void> {
    const mode = this.volumes.get(attachment.volume)?.mode;
    if (!mode || !node.isOn) return;
    const path = kubeletPath(attachment, mode);
    if (mode === 'Filesystem' && (await isMounted(node, path))) await node.mustRun('busybox', 'umount', '-l', path);
    await node.mustRun('rm', '-df', path);
  }

  /** What a guest opens. As in KubeVirt, it makes a missing disk.img, and grows one to fill its volume. */
  async guestPath(node: QemuNode, name: string): Promise<string> {
    const { mode, sizeBytes } = this.slot(name);
    const path = await this.dataPath(node, name);
    if (mode === 'Filesystem') await node.mustRun('truncate', '--size', `>${usableImageBytes(sizeBytes)}`, path);
    return path;
  }

  private async dataPath(node: QemuNode, name: string): Promise<string> {
    const slot = this.slot(name);
    const path = await this.mounted(node, slot);
    return slot.mode === 'Block' ? path : `${path}/disk.img`;
  }

  private slot(name: string): Slot {
    const slot = this.volumes.get(name);
    if (!slot) throw new Error(`There is no volume ${name} on ${this.node.options.machine.site}`);
    return slot;
  }

  private allocate(mode: VolumeMode, sizeBytes: number): Slot {
    checkFits(sizeBytes);
    if (this.usedSlots === SLOTS) throw new Error(`A site with real DRBD can make ${SLOTS} volumes and snapshots`);
    return { number: ++this.usedSlots, sizeBytes, mode };
  }

  /** The device of a Block volume, or the folder of a Filesystem volume, set up on first use after a boot. */
  private mounted(node: QemuNode, slot: Slot): Promise<string> {
    const known = this.devices.get(node) ?? new Map<Slot, Promise<string>>();
    const path = known.get(slot) ?? mount(node, slot);
    this.devices.set(node, known.set(slot, path));
    return path;
  }

  /** A file system fills its slot from the start, so that growing its volume needs no work. */
  private async format({ number }: Slot): Promise<void> {
    const layout = `offset=${number * SLOT_BYTES},nodiscard,lazy_itable_init,lazy_journal_init`;
    await runTool('mke2fs', ['-q', '-F', '-t', 'ext4', '-E', layout, this.node.volumesDisk, `${SLOT_BYTES / 1024}k`]);
  }

  private async copy(from: Slot, to: Slot): Promise<void> {
    const sizeBytes = from.mode === 'Block' ? from.sizeBytes : SLOT_BYTES;
    const range = [from.number * SLOT_BYTES, to.number * SLOT_BYTES, sizeBytes].map(String);
    await runTool('perl', [join(CHECKOUT, 'e2e/lab/machines/real/copy-range.pl'), this.node.volumesDisk, ...range]);
  }
}

async function mount(node: QemuNode, { number, sizeBytes, mode }: Slot): Promise<string> {
  const sectors = Math.ceil((mode === 'Block' ? sizeBytes : SLOT_BYTES) / SECTOR_BYTES);
  await node.mustRun('addpart', '/dev/vdb', number, (number * SLOT_BYTES) / SECTOR_BYTES, sectors);
  if (mode === 'Block') return `/dev/vdb${number}`;
  const folder = `/run/volumes/${number}`;
  await node.mustRun('mkdir', '-p', folder);
  await node.mustRun('busybox', 'mount', '-t', 'ext4', '-o', 'noinit_itable', `/dev/vdb${number}`, folder);
  return folder;
}

const isMounted = async (node: QemuNode, path: string): Promise<boolean> =>
  (await node.readFile('/proc/mounts'))?.includes(` ${path} `) ?? false;

const whilePaused = ([node, ...rest]: readonly QemuNode[], work: () => Promise<void>): Promise<void> =>
  node ? node.whilePaused(() => whilePaused(rest, work)) : work();

function checkFits(sizeBytes: number): void {
  if (sizeBytes > SLOT_BYTES) throw new Error(`With real DRBD a volume holds at most 4Gi, not ${sizeBytes} bytes`);
}
