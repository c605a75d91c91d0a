import { goOnAlone, negotiate } from './connection.ts';
import { compareGenerations } from './generations.ts';
import { resyncNewSpace } from './handshake.ts';
import { capacity, pinnedWithin, setSize } from './sizes.ts';
import { commit, peerDevice, Refusal, type Backing, type Device, type DiskOptions, type Resource } from './state.ts';

/** The stretch that one entry of the activity log stands for. */
const EXTENT_BYTES = 4 * 1024 * 1024;

export function attach(
  resource: Resource,
  device: Device,
  backing: Backing,
  options: DiskOptions,
  pinnedBytes: number,
): void {
  const refuse = (code: number, message: string): Refusal => new Refusal(code, message, device.minor);
  const { metadata } = backing;
  if (device.backing) throw refuse(124, 'Device is attached to a disk (use detach first)');
  if (backing.data.failed || backing.meta.failed)
    throw refuse(118, 'IO error(s) occurred during initial access to meta-data.');
  const available = capacity({ ...device, backing });
  if (available < Math.max(pinnedBytes, metadata.disk === 'Inconsistent' ? 0 : metadata.agreedBytes)) {
    throw refuse(111, 'Low.dev. smaller than requested DRBD-dev. size.');
  }
  const peer = peerDevice(resource, device);
  const isStale = device.servedUuid !== undefined && device.servedUuid !== metadata.generations.current;
  if (device.role === 'Primary' && isStale && peer?.disk !== 'UpToDate') {
    throw refuse(150, 'Can only attach to the data we lost last (see kernel log).');
  }

  delete device.servedUuid;
  if (metadata.primary) markActivityLog(backing);
  Object.assign(device, { backing, options, pinnedBytes, sizeBytes: metadata.agreedBytes });
  // Without a peer to ask, a disk does not grow past the size that the two last agreed.
  setSize(device, pinnedWithin(Math.min(available, metadata.agreedBytes || available), pinnedBytes));

  const isFenced = resource.major === 8 ? options.fencing !== 'dont-care' : metadata.fenced;
  if (metadata.peerIsBehind && !peer) device.peerDisk = 'Outdated';
  if (metadata.disk === 'Inconsistent' || metadata.disk === 'Outdated') device.disk = metadata.disk;
  else device.disk = metadata.peerIsBehind || !isFenced ? 'UpToDate' : 'Consistent';
  if (peer) device.replication = peer.replication = 'Off';
  // A Primary that went on without its disk may be resynced, unlike one that connects with stale data.
  if (peer?.backing && device.role === 'Primary') {
    const { kind } = compareGenerations(metadata.generations, peer.backing.metadata.generations);
    if (kind === 'behind') device.disk = 'Inconsistent';
  }
  commit(resource, device);
  negotiate(resource);
}

/** After a crash, whatever was being written to may differ from the peer. */
function markActivityLog({ data, metadata }: Backing): void {
  metadata.crashed = true;
  if (data.blocks.size === 0) return;
  for (const block of data.blocks.keys()) metadata.bitmap.blocks.add(block);
  metadata.bitmap.bulkBytes = Math.max(metadata.bitmap.bulkBytes, EXTENT_BYTES);
}

export function detach(resource: Resource, device: Device, force: boolean): void {
  if (!device.backing) return;
  if (!force && device.role === 'Primary' && device.disk === 'UpToDate' && device.peerDisk !== 'UpToDate') {
    throw new Refusal(-2, 'Need access to UpToDate data', device.minor);
  }
  const { metadata } = device.backing;
  metadata.primary = false;
  delete device.backing;
  device.inFlight.clear();
  device.disk = 'Diskless';
  const peer = peerDevice(resource, device);
  if (peer && resource.peer) {
    device.replication = peer.replication = 'Established';
    if (device.role === 'Primary' || peer.role === 'Primary') goOnAlone(resource.peer, peer);
  } else {
    device.sizeBytes = 0;
  }
  device.servedUuid = (peer?.disk === 'UpToDate' ? peer.backing?.metadata : metadata)?.generations.current;
  commit(resource, device);
}

/** A connected peer takes over the requested size, whatever its own configuration says. */
export function resize(resource: Resource, device: Device, pinnedBytes: number, assumeClean: boolean): void {
  const refuse = (code: number, message: string): Refusal => new Refusal(code, message, device.minor);
  if (!device.backing) throw refuse(138, 'Device does not have a disk-config');
  if (device.replication.startsWith('Sync')) throw refuse(130, 'Resize not allowed during resync.');
  if (device.role === 'Secondary' && device.peerRole === 'Secondary')
    throw refuse(131, 'Need one Primary node to resize.');

  const peer = peerDevice(resource, device);
  const available = Math.min(capacity(device), peer ? capacity(peer) : device.sizeBytes);
  const sizeBytes = pinnedWithin(available, pinnedBytes);
  const grew = sizeBytes > device.sizeBytes;
  for (const side of peer ? [device, peer] : [device]) {
    side.pinnedBytes = pinnedBytes;
    if (assumeClean) side.sizeBytes = sizeBytes;
    else setSize(side, sizeBytes);
  }
  if (peer && resource.peer) {
    if (grew && !assumeClean) resyncNewSpace({ resource, device }, { resource: resource.peer, device: peer });
    commit(resource.peer, peer);
  }
  commit(resource, device);
}
