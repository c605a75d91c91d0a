// The command lines that carry out each operation, on DRBD 8.4 and on 9.
import { randomBytes } from 'node:crypto';
import type { Operation } from '../protocol/step.ts';
import { fencingOption, nodeIdsOf, sizeOption, syncRateOption, type ResourceConfig } from './config.ts';
import type { DrbdState } from './events.ts';

export type CommandLine = [command: string, ...args: string[]];

export interface CommandTarget {
  config: ResourceConfig;
  configPath: string;
  /** As it was when the step began. */
  state: DrbdState | undefined;
}

const drbdsetup = (...args: (string | number)[]): CommandLine => ['drbdsetup', ...args.map(String)];
const drbdadm = ({ configPath }: CommandTarget, ...args: string[]): CommandLine => [
  'drbdadm',
  '-c',
  configPath,
  ...args,
];
const forced = (force: boolean): string[] => (force ? ['--force'] : []);

function minorOf({ config, state }: CommandTarget, volume: number): number {
  const found = [...(state?.volumes ?? []), ...config.volumes].find(({ number }) => number === volume);
  if (!found) throw new Error(`volume ${volume} of ${config.name} has no minor`);
  return found.minor;
}

export const readStateCommand = (name: string): CommandLine => drbdsetup('events2', '--now', '--statistics', name);
export const FOLLOW_EVENTS_COMMAND = drbdsetup('events2', 'all');
export const downCommand = (name: string): CommandLine => drbdsetup('down', name);

export const attachCommand = (target: CommandTarget, volume: number): CommandLine =>
  drbdadm(target, 'attach', `${target.config.name}/${volume}`);

export function createMetadataCommands(target: CommandTarget, volume: number, seed: boolean): CommandLine[] {
  const { major, name, site, volumes } = target.config;
  if (major === 8) return [drbdadm(target, 'create-md', '--force', `${name}/${volume}`)];
  const create = drbdadm(target, 'create-md', '--force', '--max-peers=1', `${name}/${volume}`);
  const own = volumes.find(({ number }) => number === volume);
  if (!own || !seed || target.state?.role !== 'Primary') return [create];
  // On 9 the role belongs to the resource, so a volume that joins a Primary cannot be forced: it is born with data.
  const generation = `${randomBytes(8).toString('hex').toUpperCase()}:0:0:0:1:1`;
  const device = [String(own.minor), 'v09', own.metadataPath, 'flex-external'];
  return [create, ['drbdmeta', '--force', `--node-id=${nodeIdsOf(site).peer}`, ...device, 'set-gi', generation]];
}

function tuneCommands({ config, state }: CommandTarget, fenced: boolean): CommandLine[] {
  const fencing = `--fencing=${fencingOption(fenced)}`;
  const rate = `--c-max-rate=${syncRateOption(config.maxSyncRate)}`;
  const attached = state?.volumes.filter(({ disk }) => disk !== 'Diskless') ?? [];
  if (config.major === 8) return attached.map(({ minor }) => drbdsetup('disk-options', minor, fencing, rate));
  if (!state?.hasPeer) return [];
  const peer = [config.name, nodeIdsOf(config.site).peer];
  return [
    drbdsetup('net-options', ...peer, fencing),
    ...attached.map(({ number }) => drbdsetup('peer-device-options', ...peer, number, rate)),
  ];
}

function connectCommands(target: CommandTarget, discard: boolean, moved: boolean): CommandLine[] {
  const { major, name } = target.config;
  const connect = drbdadm(target, 'connect', ...(discard ? ['--discard-my-data'] : []), name);
  const hasPeer = target.state?.hasPeer === true;
  if (major === 8 || (hasPeer && !moved)) return [connect];
  const verbs = [...(hasPeer ? ['del-peer'] : []), 'new-peer', 'new-path', 'peer-device-options'];
  return [...verbs.map((verb) => drbdadm(target, verb, name)), connect];
}

/** The operations that need only DRBD's tools, and no look at what they print. */
export type DrbdOperation = Exclude<Operation, { do: 'attach' | 'link' | 'unlink' | 'killWriters' | 'freeDevices' }>;

export function commandsFor(operation: DrbdOperation, target: CommandTarget): CommandLine[] {
  const { major, name, site, volumes } = target.config;
  const roleHolder = (volume: number): string | number => (major === 8 ? minorOf(target, volume) : name);
  // The first of these thaws them all, but on 8.4 each must be told to begin a new data generation.
  const resumeAll = target.state?.volumes.map(({ minor }) => drbdsetup('resume-io', minor)) ?? [];
  switch (operation.do) {
    case 'create':
      return [drbdsetup('new-resource', name, ...(major === 9 ? [nodeIdsOf(site).own, '--auto-promote=no'] : []))];
    case 'addVolume':
      return [drbdsetup('new-minor', name, minorOf(target, operation.volume), operation.volume)];
    case 'removeVolume': {
      const minor = minorOf(target, operation.volume);
      const demote = major === 8 ? [drbdsetup('secondary', minor)] : [];
      return [...demote, drbdsetup('detach', minor), drbdsetup('del-minor', minor)];
    }
    case 'tune':
      return tuneCommands(target, operation.fenced);
    case 'connect':
      return connectCommands(target, operation.discard, operation.moved);
    case 'disconnect':
      return [drbdadm(target, 'disconnect', '--force', name)];
    case 'promote':
      return [drbdsetup('primary', roleHolder(operation.volume), ...forced(operation.force))];
    case 'demote':
      return [drbdsetup('secondary', roleHolder(operation.volume))];
    case 'resume':
      return resumeAll;
    case 'flushDeadWriters':
      return major === 8 ? resumeAll : [drbdsetup('secondary', name, '--force')];
    case 'resize': {
      const size = sizeOption(volumes.find(({ number }) => number === operation.volume)?.sizeBytes ?? 0);
      // No guest has ever written to the new space, so a resync of it would only cost the replica its consistency.
      return [drbdsetup('resize', minorOf(target, operation.volume), `--size=${size}`, '--assume-clean')];
    }
    case 'down':
      return [downCommand(name)];
  }
}
