// DRBD tells which copy is ahead by their generation UUIDs. These start the generations that DRBD 9 would not.
import { randomBytes } from 'node:crypto';
import type { NodeHost } from '../node-host.ts';
import { ask, run } from '../node/run.ts';
import { peerOperands, type CommandLine, type CommandTarget } from './commands.ts';
import { nodeIdsOf } from './config.ts';

const JUST_CREATED = /^0{15}[45]:/m;
const NO_METADATA = [1, 255];
const NO_BITMAP_GENERATION = /^[0-9A-F]{16}:0{16}:/m;

/** The role belongs to the resource, so a volume that joins a Primary cannot be forced: it is born with data. */
export async function seedMetadata(host: NodeHost, { config, state }: CommandTarget, volume: number): Promise<void> {
  const own = config.volumes.find(({ number }) => number === volume);
  if (config.major === 8 || state?.role !== 'Primary' || !own) return;
  const device = [String(own.minor), 'v09', own.metadataPath, 'flex-external'];
  const drbdmeta: CommandLine = ['drbdmeta', '--force', `--node-id=${nodeIdsOf(config.site).peer}`, ...device];
  if (!JUST_CREATED.test((await ask(host, [...drbdmeta, 'get-gi'], NO_METADATA)) ?? '')) return;
  await run(host, [...drbdmeta, 'set-gi', `${randomBytes(8).toString('hex').toUpperCase()}:0:0:0:1:1`]);
}

/**
 * A write that was in flight when the peer was lost is on this disk alone. `secondary --force` leaves the generation
 * as it was, and two copies of one generation are never synced.
 */
export async function markOwnWrites(host: NodeHost, { config, state }: CommandTarget): Promise<void> {
  if (config.major === 8 || !state?.hasPeer) return;
  for (const { number, minor } of state.volumes.filter(({ disk }) => disk === 'UpToDate')) {
    const generations = await run(host, ['drbdsetup', 'get-gi', ...peerOperands(config), String(number)]);
    // A second one would push out the generation that the two copies share, and make them unrelated.
    if (NO_BITMAP_GENERATION.test(generations)) await run(host, ['drbdsetup', 'new-current-uuid', String(minor)]);
  }
}
