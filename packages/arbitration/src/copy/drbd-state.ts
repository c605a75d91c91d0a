// What an agent reads from DRBD.

export interface Endpoint {
  address: string;
  port: number;
}

export interface VolumeState {
  number: number;
  minor: number;
  disk: string;
  sizeBytes: number;
  peerDisk: string;
  replication: string;
  outOfSyncBytes: number;
}

export interface DrbdState {
  /** On 8.4 each volume has a role of its own, and this is Primary if any of them is. */
  role: 'Primary' | 'Secondary';
  /** Suspended by fencing. */
  frozen: boolean;
  connection: string;
  peerRole: string;
  /** DRBD 9 keeps its peer as an object that must be made before connecting. */
  hasPeer: boolean;
  /** DRBD 9: the peer's pairs of addresses, as `drbdsetup` writes them. */
  paths: { local: string; peer: string }[];
  volumes: VolumeState[];
}
