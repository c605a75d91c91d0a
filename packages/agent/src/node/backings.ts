// A holder pod's volumes, where kubelet has put them.
import type { DrbdVolume, Placement } from '@site-recovery/api';
import type { Unmapping } from '../drbd/config.ts';
import type { NodeHost } from '../node-host.ts';
import { backingLinks, DEVICE_FOLDER } from './paths.ts';
import { ask, linesOf, NodeProblem, run } from './run.ts';
import { unmappingOf } from './thin.ts';

export type PlacedVolume = DrbdVolume & Placement['volumes'][number];

export interface Backing {
  /** A block device, or a disk.img. */
  dataPath: string;
  isImage: boolean;
  metadataPath: string;
  bytes: number;
  /** The logical sector size. A disk.img has none. */
  sectorBytes?: number;
  unmapping?: Unmapping;
}

type Found = { path: string } & Pick<Backing, 'bytes' | 'sectorBytes'>;

const podFolder = ({ holderUid }: PlacedVolume): string => `/var/lib/kubelet/pods/${holderUid}`;

/** Kubelet files a volume under the name of its plugin, which the agent cannot know. */
async function candidates(host: NodeHost, folder: string): Promise<string[]> {
  return linesOf(await ask(host, ['ls', '-1', folder])).map((plugin) => `${folder}/${plugin}`);
}

async function findDevice(host: NodeHost, plugins: string[], name: string): Promise<Found | undefined> {
  for (const path of plugins.map((plugin) => `${plugin}/${name}`)) {
    const [bytes, sectorBytes] = linesOf(await ask(host, ['blockdev', '--getsize64', '--getss', path])).map(Number);
    if (bytes !== undefined) return { path, bytes, sectorBytes };
  }
  return undefined;
}

async function findMount(host: NodeHost, volume: PlacedVolume): Promise<string | undefined> {
  for (const plugin of await candidates(host, `${podFolder(volume)}/volumes`)) {
    const path = `${plugin}/${volume.backingVolume}${plugin.endsWith('~csi') ? '/mount' : ''}`;
    if ((await ask(host, ['stat', '-c', '%F', path])) === 'directory') return path;
  }
  return undefined;
}

const loopDevicesOf = async (host: NodeHost, image: string): Promise<string[]> =>
  linesOf(await ask(host, ['losetup', '-n', '-O', 'NAME', '-j', image]));

async function findImage(host: NodeHost, volume: PlacedVolume, mayCreate: boolean): Promise<Found | undefined> {
  const mount = await findMount(host, volume);
  if (!mount) return undefined;
  const path = `${mount}/disk.img`;
  const size = await ask(host, ['stat', '-c', '%s', path]);
  const { sizeBytes = 0 } = volume;
  if (size === undefined && sizeBytes === 0) return { path, bytes: 0 };
  if (size === undefined && !mayCreate) {
    throw new NodeProblem('ImageMissing', `Claim ${volume.backingClaim} has no disk.img for disk ${volume.disk}.`);
  }
  // The ">" makes this a lower bound, so that it can never cut a disk short.
  if (Number(size ?? 0) < sizeBytes) await run(host, ['truncate', `--size=>${sizeBytes}`, path]);
  for (const loop of await loopDevicesOf(host, path)) await run(host, ['losetup', '-c', loop]);
  return { path, bytes: Math.max(Number(size ?? 0), sizeBytes) };
}

/** Finds and measures a volume's two devices, and extends a disk.img to its pinned size. */
export async function findBacking(
  host: NodeHost,
  volume: PlacedVolume,
  mayCreateImage: boolean,
): Promise<Backing | undefined> {
  const plugins = await candidates(host, `${podFolder(volume)}/volumeDevices`);
  const metadata = await findDevice(host, plugins, volume.metadataVolume);
  if (!metadata) return undefined;
  const isImage = volume.volumeMode === 'Filesystem';
  const data = await (isImage
    ? findImage(host, volume, mayCreateImage)
    : findDevice(host, plugins, volume.backingVolume));
  if (!data) return undefined;
  const { path: dataPath, bytes, sectorBytes } = data;
  // A loop device punches a hole in its file.
  const unmapping = isImage ? 'writeZeroes' : await unmappingOf(host, dataPath);
  return { dataPath, isImage, metadataPath: metadata.path, bytes, sectorBytes, unmapping };
}

/** Puts the devices where the DRBD configuration expects them. */
export async function linkBacking(host: NodeHost, resource: string, volume: number, backing: Backing): Promise<void> {
  const links = backingLinks(resource, volume);
  let device = backing.dataPath;
  if (backing.isImage) {
    const [loop] = await loopDevicesOf(host, device);
    // Without direct I/O the page cache would hold writes that DRBD counts as done.
    device = loop ?? (await run(host, ['losetup', '-f', '--show', '--direct-io=on', device]));
  }
  await run(host, ['mkdir', '-p', DEVICE_FOLDER]);
  await run(host, ['ln', '-sfn', device, links.dataPath]);
  await run(host, ['ln', '-sfn', backing.metadataPath, links.metadataPath]);
}

export async function freeBacking(host: NodeHost, resource: string, volume: number, image?: string): Promise<void> {
  const { dataPath, metadataPath } = backingLinks(resource, volume);
  for (const loop of image ? await loopDevicesOf(host, image) : []) await run(host, ['losetup', '-d', loop]);
  await run(host, ['rm', '-f', dataPath, metadataPath]);
}
