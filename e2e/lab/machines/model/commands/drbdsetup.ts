import { randomBytes } from 'node:crypto';
import type { Computer } from '../computer.ts';
import { currentState } from '../events.ts';
import { disconnect, negotiate, resumeIo } from '../kernel/connection.ts';
import { attach, detach, resize } from '../kernel/disks.ts';
import { demote } from '../kernel/roles.ts';
import { newDevice, newResource, Refusal, type Device, type Resource } from '../kernel/state.ts';
import { Exit, notModelled, parseArguments, parseBytes, type Command } from './command.ts';
import { verbsOf8 } from './drbdsetup-8.ts';
import { verbsOf9 } from './drbdsetup-9.ts';
import { blockDevice } from './metadata.ts';
import { diskOptions, named, type Call, type Verbs } from './setup-call.ts';

const NO_GOOD_DATA = -2;

const pinnedBytes = ({ options }: Call): number => parseBytes(options.get('size') ?? '0', 's');

function deleteMinor({ minors, files }: Computer, resource: Resource, device: Device): void {
  if (device.backing || (resource.major === 8 && device.role === 'Primary'))
    throw new Refusal(160, 'Minor is still configured', device.minor);
  resource.devices.delete(device.volume);
  minors.delete(device.minor);
  files.remove(`/dev/drbd${device.minor}`);
}

const MINOR_COMMANDS: Verbs['onMinor'] = {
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
    const maxRate = resource.major === 9 ? device.options.maxRate : undefined;
    const backing = { data, meta, metadata: meta.metadata, dataPath, metaPath };
    attach(resource, device, backing, diskOptions(call, { fencing: 'dont-care', maxRate }), pinnedBytes(call));
  },
};

const RESOURCE_COMMANDS: Verbs['onResource'] = {
  'new-resource'({ computer, operands: [name = ''] }) {
    const { resources, major, network, events } = computer;
    if (resources.has(name)) return;
    const resource = { ...newResource(name, major, randomBytes(8).readBigUInt64BE()), node: computer };
    resources.set(name, resource);
    network.add(resource, events);
  },
  'new-minor'(call) {
    const { minors, files, network } = call.computer;
    const [resource, minor, volume] = [named(call), Number(call.operands[1]), Number(call.operands[2])];
    if (resource.major === 8 && resource.devices.get(volume)?.minor === minor) return;
    if (minors.has(minor) || resource.devices.has(volume)) {
      throw new Refusal(161, 'Minor or volume exists already (delete it first)');
    }
    const device = newDevice(resource, volume, minor);
    minors.set(minor, { resource, device });
    files.put(`/dev/drbd${minor}`, { kind: 'drbd', minor });
    network.change(resource, () => {
      resource.devices.set(volume, device);
      negotiate(resource);
    });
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
  const own = call.computer.major === 8 ? verbsOf8 : verbsOf9;
  const onResource = own.onResource[verb] ?? RESOURCE_COMMANDS[verb];
  const onMinor = own.onMinor[verb] ?? MINOR_COMMANDS[verb];
  if (onResource) return onResource(call);
  if (!onMinor) throw notModelled(`drbdsetup ${verb}`);
  const minor = Number(call.operands[0]?.replace('/dev/drbd', ''));
  if (Number.isNaN(minor)) throw new Exit(20, `Cannot determine minor device number of device '${call.operands[0]}'`);
  const found = call.computer.minors.get(minor);
  if (!found) throw new Refusal(127, 'Device minor not allocated', minor);
  call.computer.network.change(found.resource, () => onMinor(found.resource, found.device, call));
}

export const drbdsetup = (...[computer, args, print]: Parameters<Command>): void => {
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
