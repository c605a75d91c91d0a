import type { Computer } from '../computer.ts';
import { Exit, notModelled, parseArguments, type Command, type Print } from './command.ts';
import { notDefined, parseConfig, type ResourceConfig, type VolumeConfig } from './config.ts';
import { drbdsetup } from './drbdsetup.ts';
import { createMetadata, readMetadata } from './metadata.ts';

interface Call {
  computer: Computer;
  /** The options that are meant for drbdsetup or drbdmeta. */
  passed: string[];
  print: Print;
}

/** As in the real program, a failure repeats the whole command line, secret and all. */
function setup({ computer, passed, print }: Call, ...words: (string | number)[]): void {
  const args = [...words.map(String), ...passed];
  try {
    drbdsetup(computer, args, print);
  } catch (error) {
    if (!(error instanceof Exit)) throw error;
    const summary = `Command 'drbdsetup-84 ${args.join(' ')}' terminated with exit code ${error.code}`;
    throw new Exit(error.code, `${error.message}\n${summary}`);
  }
}

const RESOURCE_COMMANDS: Record<string, (call: Call, config: ResourceConfig) => void> = {
  connect: (call, { name, endpoints, netOptions }) => setup(call, 'connect', name, ...endpoints, ...netOptions),
  disconnect: (call, { endpoints }) => setup(call, 'disconnect', ...endpoints),
};

const VOLUME_COMMANDS: Record<string, (call: Call, volume: VolumeConfig) => void> = {
  'create-md': ({ computer, passed }, volume) => createMetadata(computer, volume, passed.includes('--force')),
  'get-gi': (call, { minor }) => setup(call, 'get-gi', minor),
  attach(call, volume) {
    readMetadata(call.computer, volume);
    setup(call, 'attach', volume.minor, volume.disk, volume.metaDisk, 'flexible', ...volume.diskOptions);
  },
};

export const drbdadm: Command = (computer, args, print) => {
  const { options, operands } = parseArguments(args, ['c']);
  const [verb = '', target = ''] = operands;
  const [onResource, onVolume] = [RESOURCE_COMMANDS[verb], VOLUME_COMMANDS[verb]];
  if (!onResource && !onVolume) throw notModelled(`drbdadm ${args.join(' ')}`);
  if (options.has('max-peers')) throw new Exit(1, "drbdadm: unrecognized option '--max-peers'");
  const path = options.get('c') ?? '/etc/drbd.conf';
  const file = computer.files.open(path);
  if (file?.kind !== 'text') throw new Exit(10, `Can not open '${path}'.`);

  const [name = '', number] = target.split('/');
  const config = parseConfig(file.content, name, computer.machine);
  const volumes = config.volumes.filter(({ volume }) => number === undefined || volume === Number(number));
  if (number !== undefined && volumes.length === 0) throw notDefined(target);
  const call = { computer, passed: args.filter((argument) => argument.startsWith('--')), print };
  onResource?.(call, config);
  for (const volume of volumes) onVolume?.(call, volume);
};
