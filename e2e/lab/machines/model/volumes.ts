import { lookUp, usableImageBytes, type VolumeSpec } from '../machines.ts';
import { newFolder, type Entry } from './files.ts';
import type { Disk } from './kernel/state.ts';

const IMAGE = 'disk.img';
const VOLUME_MAJOR = 259;

export interface Volume extends Pick<VolumeSpec, 'site' | 'mode' | 'sizeBytes'> {
  /** The device, or the root of the file system. */
  entry: Entry;
}

export const newDisk = (sizeBytes: number): Disk => ({ sizeBytes, blocks: new Map() });

/** The disk in a volume: the device itself, or its disk.img if it has one. */
export function diskOf({ entry }: Volume): Disk | undefined {
  const holder = entry.kind === 'folder' ? entry.children.get(IMAGE) : entry;
  return holder && 'disk' in holder ? holder.disk : undefined;
}

/** As KubeVirt does for a guest: makes a missing disk.img, and grows one to fill its volume. */
export function prepareImage(volume: Volume, sizeBytes = usableImageBytes(volume.sizeBytes)): Entry {
  if (volume.entry.kind !== 'folder') return volume.entry;
  const disk = diskOf(volume) ?? newDisk(0);
  disk.sizeBytes = Math.max(disk.sizeBytes, sizeBytes);
  const image: Entry = { kind: 'image', disk };
  volume.entry.children.set(IMAGE, image);
  return image;
}

/** Both sites' volumes and snapshots. Only blocks that were written take memory. */
export class ModelVolumes {
  readonly volumes = new Map<string, Volume>();
  readonly snapshots = new Map<string, Volume>();
  private lastMinor = 0;

  get(name: string): Volume {
    return lookUp(this.volumes, 'volume', name);
  }

  create({ name, site, mode, sizeBytes, imageBytes, sectorBytes, snapshot }: VolumeSpec): void {
    if (this.volumes.has(name)) return;
    const origin = snapshot === undefined ? undefined : lookUp(this.snapshots, 'snapshot', snapshot);
    if (origin && (origin.site !== site || origin.mode !== mode)) {
      throw new Error(`Snapshot ${snapshot} is of a ${origin.mode} volume on ${origin.site}`);
    }
    const blank: Entry =
      mode === 'Block'
        ? { kind: 'device', disk: { ...newDisk(0), sectorBytes }, major: VOLUME_MAJOR, minor: 0 }
        : newFolder();
    const volume = { site, mode, sizeBytes: 0, entry: origin ? structuredClone(origin.entry) : blank };
    if (volume.entry.kind === 'device') volume.entry.minor = ++this.lastMinor;
    this.volumes.set(name, volume);
    this.expand(name, sizeBytes);
    if (imageBytes !== undefined && !origin) prepareImage(volume, imageBytes);
  }

  expand(name: string, sizeBytes: number): void {
    const volume = this.get(name);
    volume.sizeBytes = Math.max(volume.sizeBytes, sizeBytes);
    if (volume.entry.kind === 'device') volume.entry.disk.sizeBytes = volume.sizeBytes;
  }
}
