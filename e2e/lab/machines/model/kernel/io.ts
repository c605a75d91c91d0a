import { peerDevice, type Device, type Disk, type Resource } from './state.ts';

export function isBlocked(resource: Resource): boolean {
  return resource.frozen || (resource.connection === 'Connected' && !resource.peer);
}

/** The disk that serves reads: this node's own, or else the peer's. */
export function readableDisk(resource: Resource, device: Device): Disk | undefined {
  return [device, peerDevice(resource, device)].find((side) => side?.disk === 'UpToDate')?.backing?.data;
}

/** Protocol C: a write is done once it is on both disks, or on one and marked in that one's bitmap. */
export function write(resource: Resource, device: Device, block: number, text: string): 'done' | 'blocked' | 'failed' {
  if (isBlocked(resource)) return 'blocked';
  if (!readableDisk(resource, device)) return 'failed';
  const copies = [device.backing, peerDevice(resource, device)?.backing].filter((backing) => backing !== undefined);
  for (const { data, metadata } of copies) {
    data.blocks.set(block, text);
    if (copies.length === 1) metadata.bitmap.blocks.add(block);
  }
  return 'done';
}
