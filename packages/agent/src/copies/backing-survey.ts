import type { DrbdResource, Placement, Problem } from '@site-recovery/api';
import type { NodeHost } from '../node-host.ts';
import { findBacking, type Backing, type PlacedVolume } from '../node/backings.ts';
import { NodeProblem } from '../node/run.ts';

export function placedVolumes({ spec }: DrbdResource, placement: Placement): PlacedVolume[] {
  return spec.volumes.flatMap((volume) => {
    const placed = placement.volumes.find(({ number }) => number === volume.number);
    return placed ? [{ ...volume, ...placed }] : [];
  });
}

/** Kubelet expands a device some time after its claim. A disk.img never grows by itself under DRBD. */
const isStillGrowing = (volume: PlacedVolume, { bytes, isImage }: Backing): boolean =>
  !isImage && bytes < Math.max(volume.claimBytes, volume.sizeBytes ?? 0);

/** The backing devices of one copy. It runs commands only for a volume that has changed, or is awaited. */
export class BackingSurvey {
  problem: Problem | undefined;
  /** Something is yet to appear or to grow, and no event will say when it has. */
  isWaiting = false;
  private readonly host: NodeHost;
  private found = new Map<number, { signature: string; backing: Backing }>();

  constructor(host: NodeHost) {
    this.host = host;
  }

  get sizes(): Map<number, number> {
    return new Map([...this.found].map(([number, { backing }]) => [number, backing.bytes]));
  }

  get sectorSizes(): Map<number, number | undefined> {
    return new Map([...this.found].map(([number, { backing }]) => [number, backing.sectorBytes]));
  }

  get images(): Record<number, string> {
    const images = [...this.found].filter(([, { backing }]) => backing.isImage);
    return Object.fromEntries(images.map(([number, { backing }]) => [number, backing.dataPath]));
  }

  unmappingOf(volume: number): Backing['unmapping'] {
    return this.found.get(volume)?.backing.unmapping;
  }

  async update(resource: DrbdResource, volumes: PlacedVolume[]): Promise<void> {
    this.found = new Map([...this.found].filter(([number]) => volumes.some((volume) => volume.number === number)));
    this.problem = undefined;
    this.isWaiting = false;
    for (const volume of volumes) {
      const known = this.found.get(volume.number);
      if (known?.signature === JSON.stringify(volume) && !isStillGrowing(volume, known.backing)) continue;
      const backing = await this.measure(resource, volume).catch((error: unknown) => {
        if (!(error instanceof NodeProblem)) throw error;
        this.problem ??= { reason: error.reason, message: error.message };
      });
      this.isWaiting ||= !backing || isStillGrowing(volume, backing);
    }
  }

  async measure({ spec, status }: DrbdResource, volume: PlacedVolume): Promise<Backing | undefined> {
    this.found.delete(volume.number);
    // A blank image under metadata that says UpToDate would pass for the VM's data.
    const hasHeldData = status?.replica?.volumes.some(({ number, disk }) => number === volume.number && disk);
    const mayCreateImage = !hasHeldData && (volume.seed === true || spec.record?.active !== spec.site);
    const backing = await findBacking(this.host, volume, mayCreateImage);
    if (backing) this.found.set(volume.number, { signature: JSON.stringify(volume), backing });
    return backing;
  }
}
