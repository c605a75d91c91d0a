import type { Device } from './state.ts';

const SECTOR_BYTES = 512;
const FIXED_METADATA_BYTES = 36 * 1024;
/** One bit of the bitmap stands for 4 KiB. */
const DATA_BYTES_PER_BITMAP_BYTE = 8 * 4096;

function bytesCoveredBy(metadataBytes: number): number {
  return Math.max(0, metadataBytes - FIXED_METADATA_BYTES) * DATA_BYTES_PER_BITMAP_BYTE;
}

/** The most that this device's own disks can hold. */
export function capacity({ backing }: Device): number {
  if (!backing) return Infinity;
  const sectors = Math.floor(backing.data.sizeBytes / SECTOR_BYTES);
  return Math.min(sectors * SECTOR_BYTES, bytesCoveredBy(backing.meta.sizeBytes));
}

/** A pinned size that does not fit is ignored, with no error. */
export function pinnedWithin(availableBytes: number, pinnedBytes: number): number {
  return pinnedBytes > 0 && pinnedBytes <= availableBytes ? pinnedBytes : availableBytes;
}

/** New space counts as out of sync. */
export function setSize(device: Device, sizeBytes: number): void {
  if (device.backing) device.backing.metadata.bitmap.bulkBytes += Math.max(0, sizeBytes - device.sizeBytes);
  device.sizeBytes = sizeBytes;
}
