import type { Computer } from '../computer.ts';
import { Exit, notModelled, parseArguments, type Command, type Print } from './command.ts';
import { parseConfig, type ResourceConfig, type VolumeConfig } from './config.ts';
import { drbdsetup } from './drbdsetup.ts';
import { createMetadata, formatGenerations, readMetadata, wipeMetadata } from './metadata.ts';

const VERSION = ['DRBDADM_API_VERSION=1', 'DRBD_KERNEL_VERSION_CODE=0x08040b', 'DRBDADM_VERSION=9.22.0'];

interface Call {
  computer: Computer;
  config: ResourceConfig;
  /** The options that are meant for drbdsetup or drbdmeta. */
  passed: string[];
  print: Print;
}

/** As in the real program, a failure repeats the whole command line, secret and all. */
function setup({ computer, print }: Call, ...words: (string | number)[]): void {
  try {
    drbdsetup(computer, words.map(String), print);
  } catch (error) {
    if (!(error instanceof Exit)) throw error;
    const summary = `Command 'drbdsetup-84 ${words.join(' ')}' terminated with exit code ${error.code}`;
    throw new Exit(error.code, `${error.message}\n${summary}`);
  }
}

const isAttached = ({ computer }: Call, { minor }: VolumeConfig): boolean =>
  computer.minors.get(minor)?.device.backing !== undefined;
const isSize = (option: string): boolean => option.startsWith('--size=');

function attach(call: Call, volume: VolumeConfig): void {
  readMetadata(call.computer, volume);
  setup(call, 'attach', volume.minor, volume.disk, volume.metaDisk, 'flexible', ...volume.diskOptions, ...call.passed);
}

function setDiskOptions(call: Call, { minor, diskOptions }: VolumeConfig): void {
  setup(
    call,
    'disk-options',
    minor,
    '--set-defaults',
    ...diskOptions.filter((option) => !isSize(option)),
    ...call.passed,
  );
}

function connect(call: Call): void {
  const { name, endpoints, netOptions } = call.config;
  setup(call, 'connect', name, ...endpoints, ...netOptions, ...call.passed);
}

function createDevices(call: Call): void {
  const { name, volumes } = call.config;
  setup(call, 'new-resource', name);
  for (const { minor, volume } of volumes) setup(call, 'new-minor', name, minor, volume);
}

function adjust(call: Call): void {
  const { name, volumes, endpoints } = call.config;
  const running = call.computer.resources.get(name);
  for (const { minor } of running?.devices.values() ?? []) {
    if (volumes.some((volume) => volume.minor === minor)) continue;
    setup(call, 'detach', minor);
    setup(call, 'del-minor', minor);
  }
  createDevices(call);
  for (const volume of volumes) (isAttached(call, volume) ? setDiskOptions : attach)(call, volume);
  const net = running?.net;
  if (net && net.local === endpoints[0] && net.remote === endpoints[1]) return;
  if (net) setup(call, 'disconnect', net.local, net.remote);
  connect(call);
}

/** A step of `up` or `adjust` that fails makes drbdadm exit with 1, whatever the step's own code. */
const inSteps =
  (steps: (call: Call) => void) =>
  (call: Call): void => {
    try {
      steps(call);
    } catch (error) {
      throw error instanceof Exit ? new Exit(1, error.message) : error;
    }
  };

const RESOURCE_COMMANDS: Record<string, (call: Call) => void> = {
  connect,
  disconnect: (call) => setup(call, 'disconnect', ...call.config.endpoints, ...call.passed),
  down: (call) => setup(call, 'down', call.config.name),
  'new-resource': (call) => setup(call, 'new-resource', call.config.name),
  adjust: inSteps(adjust),
  up: inSteps((call) => {
    createDevices(call);
    for (const volume of call.config.volumes) attach(call, volume);
    connect(call);
  }),
};

const VOLUME_COMMANDS: Record<string, (call: Call, volume: VolumeConfig) => void> = {
  attach,
  'disk-options': setDiskOptions,
  'new-minor': (call, { minor, volume }) => setup(call, 'new-minor', call.config.name, minor, volume),
  resize: (call, { minor, diskOptions }) => setup(call, 'resize', minor, ...diskOptions.filter(isSize), ...call.passed),
  'wipe-md': ({ computer }, volume) => wipeMetadata(computer, volume),
  'create-md': ({ computer, passed }, volume) => createMetadata(computer, volume, passed.includes('--force')),
  'get-gi'(call, volume) {
    if (isAttached(call, volume)) setup(call, 'get-gi', volume.minor);
    else call.print(formatGenerations(readMetadata(call.computer, volume)));
  },
  dstate(call, volume) {
    if (call.computer.minors.has(volume.minor)) setup(call, 'dstate', volume.minor);
    else call.print(readMetadata(call.computer, volume).disk);
  },
  ...Object.fromEntries(
    ['primary', 'secondary', 'detach', 'del-minor', 'resume-io', 'outdate', 'role'].map((verb) => [
      verb,
      (call: Call, { minor }: VolumeConfig): void => setup(call, verb, minor, ...call.passed),
    ]),
  ),
};

export const drbdadm: Command = (computer, args, print) => {
  const { options, operands } = parseArguments(args, ['c', 'config-file']);
  if (options.has('version')) return VERSION.forEach((line) => print(line));
  if (options.has('max-peers')) throw new Exit(1, "drbdadm: unrecognized option '--max-peers'");
  if (options.has('d') || options.has('dry-run')) throw notModelled('drbdadm --dry-run');
  const path = options.get('c') ?? options.get('config-file') ?? '/etc/drbd.conf';
  const file = computer.files.open(path);
  if (file?.kind !== 'text') throw new Exit(10, `Can not open '${path}'.`);

  const [verb = '', ...targets] = operands;
  const passed = args.filter((argument) => /^--(?!config-file)./.test(argument));
  const [onResource, onVolume] = [RESOURCE_COMMANDS[verb], VOLUME_COMMANDS[verb]];
  if (!onResource && !onVolume) throw notModelled(`drbdadm ${verb}`);
  for (const target of targets) {
    const [name = '', number] = target.split('/');
    const config = parseConfig(file.content, name, computer.machine);
    const volumes = config.volumes.filter(({ volume }) => number === undefined || volume === Number(number));
    if (number !== undefined && volumes.length === 0)
      throw new Exit(1, `'${target}' not defined in your config (for this host).`);
    const call = { computer, config, passed, print };
    onResource?.(call);
    for (const volume of volumes) onVolume?.(call, volume);
  }
};
