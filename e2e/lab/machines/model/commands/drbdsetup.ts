import { randomBytes } from 'node:crypto';
import type { Computer } from '../computer.ts';
import { currentState } from '../events.ts';
import { connect, disconnect, negotiate, resumeIo } from '../kernel/connection.ts';
import { attach, detach, resize } from '../kernel/disks.ts';
import { demote, promote } from '../kernel/roles.ts';
import {
  newDevice,
  newResource,
  Refusal,
  type Device,
  type DiskOptions,
  type Fencing,
  type Resource,
} from '../kernel/state.ts';
import { Exit, notModelled, parseArguments, parseBytes, type Arguments, type Command, type Print } from './command.ts';
import { blockDevice, formatGenerations } from './metadata.ts';

interface Call extends Arguments {
  computer: Computer;
  print: Print;
}

const NO_GOOD_DATA = -2;

function diskOptions({ options }: Call, base: DiskOptions): DiskOptions {
  const rate = options.get('c-max-rate');
  return {
    fencing: (options.get('fencing') as Fencing | undefined) ?? base.fencing,
    maxRate: rate === undefined ? base.maxRate : parseBytes(rate, 'k'),
  };
}

const pinnedBytes = ({ options }: Call): number => parseBytes(options.get('size') ?? '0', 's');

function deleteMinor({ minors, files }: Computer, resource: Resource, device: Device): void {
  if (device.backing || device.role === 'Primary') throw new Refusal(160, 'Minor is still configured', device.minor);
  resource.devices.delete(device.volume);
  minors.delete(device.minor);
  files.remove(`/dev/drbd${device.minor}`);
}

const MINOR_COMMANDS: Record<string, (resource: Resource, device: Device, call: Call) => void> = {
  primary: (resource, device, { options }) => promote(resource, device, options.has('force')),
  secondary: demote,
  'resume-io': resumeIo,
  detach: (resource, device, { options }) => detach(resource, device, options.has('force')),
  'del-minor': (resource, device, { computer }) => deleteMinor(computer, resource, device),
  resize: (resource, device, call) => resize(resource, device, pinnedBytes(call), call.options.has('assume-clean')),
  attach(resource, device, call) {
    const [, dataPath = '', metaPath = ''] = call.operands;
    const [data, meta] = [dataPath, metaPath].map((path) => blockDevice(call.computer, path));
    if (!data) throw new Refusal(104, 'Can not open backing device.', device.minor);
    if (!meta) throw new Refusal(105, 'Can not open meta device.', device.minor);
    if (!meta.metadata) throw new Refusal(119, 'No valid meta-data signature found.', device.minor);
    const backing = { data, meta, metadata: meta.metadata, dataPath, metaPath };
    attach(resource, device, backing, diskOptions(call, { fencing: 'dont-care' }), pinnedBytes(call));
  },
  'disk-options'(_resource, device, call) {
    if (!device.backing) throw new Refusal(138, 'Device does not have a disk-config', device.minor);
    device.options = diskOptions(call, device.options);
  },
  'get-gi'(_resource, { backing }, { print }) {
    if (!backing) throw new Exit(1, 'Device has no disk');
    print(formatGenerations(backing.metadata));
  },
};

function named({ computer, operands: [name = ''] }: Call): Resource {
  const resource = computer.resources.get(name);
  if (!resource) throw new Refusal(158, 'Unknown resource');
  return resource;
}

const RESOURCE_COMMANDS: Record<string, (call: Call) => void> = {
  'new-resource'({ computer: { resources, network, events }, operands: [name = ''] }) {
    if (resources.has(name)) return;
    const resource = newResource(name, randomBytes(8).readBigUInt64BE());
    resources.set(name, resource);
    network.add(resource, events);
  },
  'new-minor'(call) {
    const { minors, files, network } = call.computer;
    const [resource, minor, volume] = [named(call), Number(call.operands[1]), Number(call.operands[2])];
    if (resource.devices.get(volume)?.minor === minor) return;
    if (minors.has(minor) || resource.devices.has(volume)) {
      throw new Refusal(161, 'Minor or volume exists already (delete it first)');
    }
    const device = newDevice(volume, minor);
    minors.set(minor, { resource, device });
    files.put(`/dev/drbd${minor}`, { kind: 'drbd', minor });
    network.change(resource, () => {
      resource.devices.set(volume, device);
      negotiate(resource);
    });
  },
  connect(call) {
    const { computer, options, operands } = call;
    const [resource, local = '', remote = ''] = [named(call), operands[1], operands[2]];
    if (computer.network.listener(local)) throw new Refusal(102, 'Local address(port) already in use.');
    const net = { local, remote, secret: options.get('shared-secret'), discardMyData: options.has('discard-my-data') };
    computer.network.change(resource, () => connect(resource, net));
  },
  disconnect({ computer: { network }, options, operands: [local = '', remote] }) {
    const resource = network.listener(local);
    if (resource && resource.net?.remote === remote)
      network.change(resource, () => disconnect(resource, options.has('force')));
    else throw new Refusal(162, 'Invalid configuration request\nadditional info from kernel:\nunknown connection');
  },
  down({ computer, operands: [name = ''] }) {
    const resource = computer.resources.get(name);
    if (!resource) return;
    computer.network.change(resource, () => {
      for (const device of resource.devices.values()) demote(resource, device);
      disconnect(resource, false);
      for (const device of resource.devices.values()) {
        detach(resource, device, false);
        deleteMinor(computer, resource, device);
      }
    });
    computer.network.remove(resource);
    computer.resources.delete(name);
    computer.events.publish(name);
  },
  events2({ computer: { resources }, options, operands: [name = 'all'], print }) {
    const chosen = name === 'all' ? resources.values() : [resources.get(name) ?? []].flat();
    for (const line of currentState(chosen, options.has('statistics'))) print(line);
  },
};

function dispatch(verb: string, call: Call): void {
  const [onResource, onMinor] = [RESOURCE_COMMANDS[verb], MINOR_COMMANDS[verb]];
  if (onResource) return onResource(call);
  if (!onMinor) throw notModelled(`drbdsetup ${verb}`);
  const minor = Number(call.operands[0]?.replace('/dev/drbd', ''));
  if (Number.isNaN(minor)) throw new Exit(20, `Cannot determine minor device number of device '${call.operands[0]}'`);
  const found = call.computer.minors.get(minor);
  if (!found) throw new Refusal(127, 'Device minor not allocated', minor);
  call.computer.network.change(found.resource, () => onMinor(found.resource, found.device, call));
}

export const drbdsetup: Command = (computer, args, print) => {
  const { options, operands } = parseArguments(args);
  const [verb = '', ...targets] = operands;
  try {
    dispatch(verb, { computer, options, operands: targets, print });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const { code, minor = targets[0], message } = error;
    if (code > 0) throw new Exit(10, `${minor}: Failure: (${code}) ${message}`);
    throw new Exit(code === NO_GOOD_DATA ? 17 : 11, `${minor}: State change failed: (${code}) ${message}`);
  }
};
