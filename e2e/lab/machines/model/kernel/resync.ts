import { BLOCK_BYTES } from '../../streams/records.ts';
import { nextUuid, replaceBitmapUuid } from './generations.ts';
import { commit, emptyBitmap, outOfSyncBytes, peerDevice, type Device, type Resource } from './state.ts';

/** Both sides take the union of their bitmaps, and the target is Inconsistent until the end. */
export function startResync(resource: Resource, source: Device, target: Device, full: boolean): void {
  if (!source.backing || !target.backing) return;
  const [from, to] = [source.backing.metadata, target.backing.metadata];
  const blocks = new Set([...from.bitmap.blocks, ...to.bitmap.blocks]);
  let bulkBytes = Math.max(from.bitmap.bulkBytes, to.bitmap.bulkBytes);
  if (full || bulkBytes >= source.sizeBytes) {
    bulkBytes = source.sizeBytes;
    if (!target.options.skipsEmptyBlocks) (target.backing.data.file ?? target.backing.data).isFilled = true;
    for (const block of [...source.backing.data.blocks.keys(), ...target.backing.data.blocks.keys()]) blocks.add(block);
  }
  from.bitmap = { blocks, bulkBytes };
  to.bitmap = structuredClone(from.bitmap);

  replaceBitmapUuid(from.generations, nextUuid(resource));
  to.generations = { ...to.generations, current: from.generations.bitmap, bitmap: 0n };
  source.replication = 'SyncSource';
  source.disk = 'UpToDate';
  target.replication = 'SyncTarget';
  target.disk = 'Inconsistent';
  source.peerDisk = target.disk;
  target.peerDisk = source.disk;
  commit(resource, source);
  if (resource.peer) commit(resource.peer, target);
}

/** Listed blocks go last, so that a target that is used too early lacks data. */
export function advanceResync(resource: Resource, source: Device, budgetBytes: number): void {
  const target = peerDevice(resource, source);
  if (source.replication !== 'SyncSource' || !resource.peer || !source.backing || !target?.backing) return;
  const [from, to] = [source.backing.metadata, target.backing.metadata];

  const bulk = Math.min(from.bitmap.bulkBytes, budgetBytes);
  to.bitmap.bulkBytes = from.bitmap.bulkBytes -= bulk;
  let left = budgetBytes - bulk;
  for (const block of from.bitmap.blocks) {
    if (left <= 0) break;
    left -= BLOCK_BYTES;
    const text = source.backing.data.blocks.get(block);
    if (text === undefined) target.backing.data.blocks.delete(block);
    else target.backing.data.blocks.set(block, text);
    from.bitmap.blocks.delete(block);
    to.bitmap.blocks.delete(block);
  }
  if (outOfSyncBytes(source) > 0) return;

  replaceBitmapUuid(from.generations, 0n);
  to.generations = structuredClone(from.generations);
  to.bitmap = emptyBitmap();
  source.replication = target.replication = 'Established';
  target.disk = 'UpToDate';
  commit(resource.peer, target);
}
