// This folder models DRBD 8.4's kernel module as plain data and functions over it. It has no clock, randomness or
// I/O, so `structuredClone` copies a whole pair of nodes.
import { BLOCK_BYTES } from '../../streams/records.ts';
import { freshGenerations, type Generations } from './generations.ts';

export type Role = 'Primary' | 'Secondary';
export type DiskState = 'Diskless' | 'Inconsistent' | 'Outdated' | 'Consistent' | 'UpToDate';
export type Replication = 'Off' | 'Established' | 'SyncSource' | 'SyncTarget';
export type Fencing = 'dont-care' | 'resource-only' | 'resource-and-stonith';

/** A block device under DRBD. It outlives a reboot. */
export interface Disk {
  sizeBytes: number;
  blocks: Map<number, string>;
  metadata?: Metadata;
  failed?: boolean;
}

/** What differs from the peer: single blocks, and a stretch that is too long to list. */
export interface Bitmap {
  blocks: Set<number>;
  bulkBytes: number;
}

export interface Metadata {
  generations: Generations;
  bitmap: Bitmap;
  agreedBytes: number;
  /** The disk's state when it was last attached. */
  disk: Exclude<DiskState, 'Diskless'>;
  peerIsBehind: boolean;
  /** Still set on attaching only if the node went down as Primary. */
  primary: boolean;
  connected: boolean;
  crashed: boolean;
}

export interface Backing {
  data: Disk;
  meta: Disk;
  metadata: Metadata;
  dataPath: string;
  metaPath: string;
}

export interface DiskOptions {
  fencing: Fencing;
  /** Bytes a second. */
  maxRate?: number;
}

export interface Device {
  volume: number;
  minor: number;
  role: Role;
  disk: DiskState;
  peerRole: Role | 'Unknown';
  peerDisk: DiskState | 'DUnknown';
  replication: Replication;
  backing?: Backing;
  options: DiskOptions;
  /** The `size` option, or 0. */
  pinnedBytes: number;
  sizeBytes: number;
  openCount: number;
  /** A frozen Primary starts its new generation only when it is thawed without its peer. */
  owesGeneration: boolean;
}

export interface NetOptions {
  local: string;
  remote: string;
  secret?: string;
  discardMyData: boolean;
}

export interface Resource {
  name: string;
  devices: Map<number, Device>;
  connection: 'StandAlone' | 'Connecting' | 'Connected';
  net?: NetOptions;
  /** Unset while still Connected when the peer has gone silent and no timeout has fired yet. */
  peer?: Resource;
  frozen: boolean;
  /** The last generation UUID that this resource made. */
  uuidSeed: bigint;
}

/** The kernel's answer to a request that it will not carry out. A negative code is a refused change of state. */
export class Refusal extends Error {
  readonly code: number;
  readonly minor: number | undefined;

  constructor(code: number, message: string, minor?: number) {
    super(message);
    this.code = code;
    this.minor = minor;
  }
}

export function newResource(name: string, uuidSeed: bigint): Resource {
  return { name, devices: new Map(), connection: 'StandAlone', frozen: false, uuidSeed };
}

export function newDevice(volume: number, minor: number): Device {
  return {
    volume,
    minor,
    role: 'Secondary',
    disk: 'Diskless',
    peerRole: 'Unknown',
    peerDisk: 'DUnknown',
    replication: 'Off',
    options: { fencing: 'dont-care' },
    pinnedBytes: 0,
    sizeBytes: 0,
    openCount: 0,
    owesGeneration: false,
  };
}

export function newMetadata(): Metadata {
  return {
    generations: freshGenerations(),
    bitmap: emptyBitmap(),
    agreedBytes: 0,
    disk: 'Inconsistent',
    peerIsBehind: false,
    primary: false,
    connected: false,
    crashed: false,
  };
}

export function emptyBitmap(): Bitmap {
  return { blocks: new Set(), bulkBytes: 0 };
}

export function outOfSyncBytes({ backing, sizeBytes }: Device): number {
  const { blocks, bulkBytes } = backing?.metadata.bitmap ?? emptyBitmap();
  return Math.min(sizeBytes, blocks.size * BLOCK_BYTES + bulkBytes);
}

export function isPrimary(resource: Resource): boolean {
  return [...resource.devices.values()].some(({ role }) => role === 'Primary');
}

/** The same volume on the peer, while the two replicate and can hear each other. */
export function peerDevice(resource: Resource, device: Device): Device | undefined {
  return device.replication === 'Off' ? undefined : resource.peer?.devices.get(device.volume);
}

/** Ends every change to a device: saves its state in its metadata, and tells the peer. */
export function commit(resource: Resource, device: Device): void {
  const metadata = device.backing?.metadata;
  if (metadata && device.disk !== 'Diskless') {
    metadata.disk = device.disk;
    metadata.peerIsBehind = device.peerDisk === 'Inconsistent' || device.peerDisk === 'Outdated';
    metadata.primary = device.role === 'Primary';
    metadata.connected = device.replication !== 'Off';
    metadata.agreedBytes = device.sizeBytes;
    if (device.disk === 'UpToDate' && device.peerDisk === 'UpToDate') metadata.crashed = false;
  }
  const peer = peerDevice(resource, device);
  if (resource.peer && peer && (peer.peerRole !== device.role || peer.peerDisk !== device.disk)) {
    peer.peerRole = device.role;
    peer.peerDisk = device.disk;
    commit(resource.peer, peer);
  }
}
