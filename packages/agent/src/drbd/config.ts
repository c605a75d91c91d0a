import { createHmac } from 'node:crypto';
import { isIP } from 'node:net';
import type { ClusterId } from '@site-recovery/api';
import type { Endpoint } from '@site-recovery/arbitration';

export type DrbdMajor = 8 | 9;

/** The request that empties a stretch of a device, and frees its space. */
export type Unmapping = 'writeZeroes' | 'discard';

export interface VolumeConfig {
  number: number;
  minor: number;
  sizeBytes: number;
  dataPath: string;
  metadataPath: string;
  unmapping?: Unmapping;
}

export interface ResourceConfig {
  major: DrbdMajor;
  name: string;
  site: ClusterId;
  hostname: string;
  secret: string;
  own: Endpoint;
  /** Unknown until the other site has placed its copy. */
  peer: Endpoint | undefined;
  fenced: boolean;
  maxSyncRate: number | undefined;
  volumes: VolumeConfig[];
}

const PEER_HOSTNAME = 'site-recovery-peer';
const SECTOR_BYTES = 512;
const MIB = 1024 * 1024;
// The bounds of c-max-rate, in KiB a second. Its default is a mere 100 MiB.
const SLOWEST_SYNC = 250;
const FASTEST_SYNC = 4 * 1024 * 1024;

export const nodeIdsOf = (site: ClusterId): { own: number; peer: number } =>
  site === 'cluster1' ? { own: 0, peer: 1 } : { own: 1, peer: 0 };

export const fencingOption = (fenced: boolean): string => (fenced ? 'resource-and-stonith' : 'dont-care');

export const sizeOption = (bytes: number): string => `${Math.floor(bytes / SECTOR_BYTES)}s`;

export const syncRateOption = (bytesPerSecond = Infinity): string =>
  `${Math.min(Math.max(Math.floor(bytesPerSecond / 1024), SLOWEST_SYNC), FASTEST_SYNC)}k`;

/** Each VM has its own, so that a reused port cannot join two VMs' disks. DRBD takes at most 63 characters. */
export const sharedSecret = (peerKey: string, resource: string): string =>
  createHmac('sha256', peerKey).update(resource).digest('hex').slice(0, 48);

function quoted(text: string): string {
  if (!/^[\w./~:@+-]+$/.test(text)) throw new Error(`${JSON.stringify(text)} cannot go into a DRBD configuration`);
  return `"${text}"`;
}

function addressOption({ address, port }: Endpoint): string {
  // An IPv6 zone may hold any text.
  const family = address.includes('%') ? 0 : isIP(address);
  if (!family) throw new Error(`the replication address ${JSON.stringify(address)} is not an IP address`);
  return family === 6 ? `ipv6 [${address}]:${port}` : `ipv4 ${address}:${port}`;
}

/** Has a sync unmap what is empty on the source. DRBD rounds the granularity up to the device's. */
const thinSyncOptions = (unmapping: Unmapping | undefined): string[] =>
  unmapping
    ? ['rs-discard-granularity 65536;', `discard-zeroes-if-aligned ${unmapping === 'discard' ? 'yes' : 'no'};`]
    : [];

const section = (heading: string, ...body: (string | string[])[]): string[] => [
  `${heading} {`,
  ...body.flat().map((line) => `  ${line}`),
  '}',
];

export function renderConfig(config: ResourceConfig): string {
  const { major, own, volumes } = config;
  const on = (version: DrbdMajor, ...lines: string[]): string[] => (major === version ? lines : []);
  const fencing = `fencing ${fencingOption(config.fenced)};`;
  const nodeIds = nodeIdsOf(config.site);
  // drbdadm refuses a resource with one host, even to attach a disk.
  const peer = config.peer ?? { address: isIP(own.address) === 6 ? '::' : '0.0.0.0', port: own.port };
  const volume = (number: number, minor: number, data: string, metadata: string, ...rest: string[]): string[] =>
    section(
      `volume ${number}`,
      `device minor ${minor};`,
      `disk ${quoted(data)};`,
      `meta-disk ${quoted(metadata)};`,
      rest,
    );

  const resource = section(
    `resource ${config.name}`,
    on(9, ...section('options', 'auto-promote no;')),
    section(
      'net',
      'protocol C;',
      'cram-hmac-alg sha256;',
      `shared-secret ${quoted(config.secret)};`,
      // These notice a lost peer in about 3 s instead of 12.
      ['timeout 20;', 'ping-int 3;', 'connect-int 3;', 'ping-timeout 10;'],
      on(9, fencing),
    ),
    section(
      'disk',
      on(8, fencing),
      'on-io-error detach;',
      // With DRBD's defaults a sync starts slowly, and crawls at 250 KiB/s for as long as the VM writes.
      `resync-rate ${syncRateOption(Math.min(config.maxSyncRate ?? Infinity, 100 * MIB))};`,
      ['c-min-rate 20M;', 'c-fill-target 1M;'],
      `c-max-rate ${syncRateOption(config.maxSyncRate)};`,
    ),
    section(
      `on ${quoted(config.hostname)}`,
      on(9, `node-id ${nodeIds.own};`),
      `address ${addressOption(own)};`,
      ...volumes.map(({ number, minor, dataPath, metadataPath, sizeBytes, unmapping }) =>
        volume(
          number,
          minor,
          dataPath,
          metadataPath,
          ...section('disk', `size ${sizeOption(sizeBytes)};`, thinSyncOptions(unmapping)),
        ),
      ),
    ),
    section(
      `on ${quoted(PEER_HOSTNAME)}`,
      on(9, `node-id ${nodeIds.peer};`),
      `address ${addressOption(peer)};`,
      ...volumes.map(({ number, minor, dataPath, metadataPath }) => volume(number, minor, dataPath, metadataPath)),
    ),
  );
  return [...section('global', 'usage-count no;'), ...resource, ''].join('\n');
}
