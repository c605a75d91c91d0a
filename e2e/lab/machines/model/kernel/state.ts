// This folder models DRBD's kernel module, 8.4 or 9, as plain data and functions over it. It has no clock, randomness
// or I/O, so `structuredClone` copies a whole pair of nodes.
import type { DrbdMajor } from '../../machines.ts';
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
  sectorBytes?: number;
  /** A loop device's file. */
  file?: Disk;
  /** A sync has written zeroes over all that was empty, so the disk takes its full size. */
  isFilled?: boolean;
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
  /** DRBD 9: the last peer that it had was to be fenced. */
  fenced: boolean;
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
  /** DRBD 8.4. */
  fencing: Fencing;
  /** Bytes a second. */
  maxRate?: number;
  skipsEmptyBlocks?: boolean;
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
  /** A frozen Primary starts its new generation only when it is thawed, and on 9 a new Primary only when it writes. */
  owesGeneration: boolean;
  /** Blocks that were written here, and sent to a peer that had already gone silent. */
  inFlight: Set<number>;
  /** DRBD 9: it is Consistent only for the moment that it takes to get over losing its Primary. */
  isRecovering: boolean;
  /** The generation that it has served since it lost its disk. */
  servedUuid?: bigint;
}

export interface NetOptions {
  local: string;
  remote: string;
  secret?: string;
  discardMyData: boolean;
}

/** DRBD 9 keeps what it knows of its peer whether or not it is connected. */
export interface PeerObject {
  nodeId: number;
  fencing: Fencing;
  secret?: string;
  paths: { local: string; remote: string }[];
}

export interface Resource {
  name: string;
  major: DrbdMajor;
  peerObject?: PeerObject;
  /** DRBD 9: it was demoted by force, and fails the I/O of those who still hold it open. */
  failsIo?: boolean;
  node?: { helperFails: boolean };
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

export function newResource(name: string, major: DrbdMajor, uuidSeed: bigint): Resource {
  return { name, major, devices: new Map(), connection: 'StandAlone', frozen: false, uuidSeed };
}

export function newDevice(resource: Resource, volume: number, minor: number): Device {
  return {
    volume,
    minor,
    role: resource.major === 9 && isPrimary(resource) ? 'Primary' : 'Secondary',
    disk: 'Diskless',
    peerRole: 'Unknown',
    peerDisk: 'DUnknown',
    replication: 'Off',
    options: { fencing: 'dont-care' },
    pinnedBytes: 0,
    sizeBytes: 0,
    openCount: 0,
    owesGeneration: false,
    inFlight: new Set(),
    isRecovering: false,
  };
}

export function newMetadata(): Metadata {
  return {
    generations: freshGenerations(),
    bitmap: emptyBitmap(),
    agreedBytes: 0,
    disk: 'Inconsistent',
    peerIsBehind: false,
    fenced: false,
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

export const fencingOf = ({ major, peerObject }: Resource, { options }: Device): Fencing =>
  major === 8 ? options.fencing : (peerObject?.fencing ?? 'dont-care');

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
    if (resource.peerObject) metadata.fenced = resource.peerObject.fencing !== 'dont-care';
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
