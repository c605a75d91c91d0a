import { frontendDevicePath } from '@site-recovery/api';
import { isAccessOperation, SIZE_TOLERANCE_BYTES, type Operation } from '@site-recovery/arbitration';
import { performOnPaths, type PathPlace } from '../access/perform.ts';
import { attachDisk } from '../drbd/attach.ts';
import {
  commandsFor,
  createMetadataCommand,
  DRBD_MAJOR,
  syncRateCommand,
  type CommandTarget,
} from '../drbd/commands.ts';
import { markOwnWrites, seedMetadata } from '../drbd/generations.ts';
import type { NodeHost } from '../node-host.ts';
import { freeBacking, linkBacking, type Backing, type PlacedVolume } from '../node/backings.ts';
import { backingLinks } from '../node/paths.ts';
import { NodeProblem, run } from '../node/run.ts';
import { killWriters } from '../node/writers.ts';
import type { Saved } from './memory-file.ts';

/** Zeroing a bitmap, or reading one, takes longer the larger the disk. */
const METADATA_TIMEOUT_MS = 300_000;

export interface Workplace extends CommandTarget {
  host: NodeHost;
  saved: Saved;
  paths: PathPlace;
  /** Writes the configuration, if it has changed. Only drbdadm reads it. */
  writeConfig(): Promise<void>;
  /** Looks afresh. */
  find(volume: number): Promise<{ volume: PlacedVolume; backing: Backing }>;
}

async function attach(place: Workplace, number: number, mayFormat: boolean): Promise<void> {
  const { host, config } = place;
  const { volume, backing } = await place.find(number);
  await linkBacking(host, config.name, number, backing);
  await place.writeConfig();
  if (config.major === 9 && place.state?.hasPeer) await run(host, syncRateCommand(place, number));
  const tryAttach = async (): Promise<void> => {
    if (volume.seed) await seedMetadata(host, place, number);
    await attachDisk(host, place, number, METADATA_TIMEOUT_MS);
  };
  try {
    await tryAttach();
    return;
  } catch (error) {
    if (!(error instanceof NodeProblem && error.message.includes('No valid meta data found'))) throw error;
  }
  if (!mayFormat) {
    const message = `The DRBD metadata of disk ${volume.disk} is gone, and claim ${volume.backingClaim} may hold the only current data, so it is left untouched. Restore the metadata volume, or unprotect the VM.`;
    throw new NodeProblem('MetadataLost', message);
  }
  if (volume.seed && backing.bytes - (volume.sizeBytes ?? 0) >= SIZE_TOLERANCE_BYTES) {
    const message = `Disk ${volume.disk} has grown to ${backing.bytes} bytes since it was measured, and DRBD would hide its end. Delete the ProtectionRequest and create it again.`;
    throw new NodeProblem('SizeChanged', message);
  }
  await run(host, createMetadataCommand(place, number), METADATA_TIMEOUT_MS);
  await tryAttach();
}

export async function unlinkFrontends(host: NodeHost, uid: string, volumes: readonly number[]): Promise<void> {
  if (volumes.length > 0) await run(host, ['rm', '-f', ...volumes.map((volume) => frontendDevicePath(uid, volume))]);
}

export async function perform(operation: Operation, place: Workplace): Promise<void> {
  const { host, saved, config, state, paths } = place;
  if (isAccessOperation(operation)) return performOnPaths(operation, paths);
  switch (operation.do) {
    case 'attach':
      return attach(place, operation.volume, operation.mayFormat);
    case 'link': {
      const minor = state?.volumes.find(({ number }) => number === operation.volume)?.minor;
      await run(host, ['ln', '-sfn', `/dev/drbd${minor}`, frontendDevicePath(saved.uid, operation.volume)]);
      return;
    }
    case 'unlink':
      if (paths.survey.devices.length > 0) paths.survey.forget('devices');
      return unlinkFrontends(host, saved.uid, operation.volumes);
    case 'killWriters':
      return killWriters(host, [
        ...(state?.volumes.map(({ minor }) => `${DRBD_MAJOR}:${minor}`) ?? []),
        ...paths.survey.devices.map(({ number }) => number),
      ]);
    case 'flush': {
      const { dataPath } = backingLinks(config.name, operation.volume);
      await run(host, ['dd', 'status=none', 'if=/dev/null', `of=${dataPath}`, 'conv=fsync,notrunc,nocreat']);
      return;
    }
    case 'markOwnWrites':
      return markOwnWrites(host, place);
    case 'freeDevices':
      for (const volume of operation.volumes) await freeBacking(host, config.name, volume, saved.images[volume]);
      return;
    default:
      for (const command of commandsFor(operation, place)) {
        if (command[0] === 'drbdadm') await place.writeConfig();
        await run(host, command);
      }
  }
}
