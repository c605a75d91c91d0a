import { errorMessage } from '@site-recovery/kube';
import { openNumber } from '../block/block-device.ts';
import { MappedDevice, MAPPER_MAJOR, type Table } from '../block/mapped-device.ts';
import type { Computer } from '../computer.ts';
import { Exit, notModelled, parseArguments, type Command, type Print } from './command.ts';

const SECTOR_BYTES = 512;
const COLUMNS = 'name,major,minor,open,uuid';

const refusal = (cause: string): Exit => new Exit(1, `device-mapper: ioctl failed: ${cause}`);

function parseTable(computer: Computer, text = ''): Table {
  const words = text.split(' ');
  const [, sectors, target, , offset] = words;
  if (target !== 'linear' && target !== 'multipath' && target !== 'error') throw refusal('Invalid argument');
  const sizeBytes = Number(sectors) * SECTOR_BYTES;
  const offsetBytes = target === 'linear' ? Number(offset) * SECTOR_BYTES : 0;
  const table = { text, target, sizeBytes, offsetBytes, queues: words.includes('queue_if_no_path') } as const;
  if (target === 'error') return table;
  try {
    const source = openNumber(computer, words.find((word) => word.includes(':')) ?? '');
    if (source.sizeBytes < offsetBytes + sizeBytes) throw new Error('Invalid argument');
    return { ...table, source };
  } catch (error) {
    throw refusal(errorMessage(error));
  }
}

function list({ mapped }: Computer, options: Map<string, string>, print: Print): void {
  const pattern = /^name=~(.*)$/.exec(options.get('S') ?? '')?.[1];
  if (!pattern || options.get('o') !== COLUMNS) throw notModelled('this form of dmsetup info');
  if (mapped.size === 0) print('No devices found');
  const wanted = new RegExp(pattern);
  for (const { name, minor, openCount, uuid } of mapped.values())
    if (wanted.test(name)) print([name, MAPPER_MAJOR, minor, openCount, uuid].join(options.get('separator')));
}

function create(computer: Computer, name: string, uuid: string, table: Table): void {
  if ([...computer.mapped.values()].some((other) => other.name === name || other.uuid === uuid))
    throw refusal('Device or resource busy');
  let minor = 0;
  while (computer.stackedDevices.has(`${MAPPER_MAJOR}:${minor}`)) minor++;
  new MappedDevice(computer, name, uuid, minor, table);
}

export const dmsetup: Command = async (computer, args, print) => {
  const { options, operands } = parseArguments(args, ['separator', 'o', 'S', 'uuid', 'table']);
  const [verb, name = '', newName = ''] = operands;
  if (verb === 'info') return list(computer, options, print);
  if (verb === 'create')
    return create(computer, name, options.get('uuid') ?? '', parseTable(computer, options.get('table')));
  const device = computer.mapped.get(name);
  if (!device) throw refusal('No such device or address');
  const { text, target, source, hasFailedPath } = device.table;
  switch (verb) {
    case 'table':
      return print(text);
    case 'status':
      return print(`0 0 ${target} ${source?.number} ${hasFailedPath ? 'F' : 'A'} 0`);
    case 'load': {
      const table = parseTable(computer, options.get('table'));
      if (target === 'multipath' && table.target === 'linear') throw refusal('Invalid argument');
      return device.load(table);
    }
    case 'resume':
      return device.resume();
    case 'rename':
      if (computer.mapped.has(newName)) throw refusal('Device or resource busy');
      computer.mapped.delete(name);
      device.name = newName;
      return void computer.mapped.set(newName, device);
    case 'remove':
      if (device.openCount === 0) return device.remove();
      if (!options.has('deferred')) throw refusal('Device or resource busy');
      device.isDeferred = true;
      return;
    default:
      throw notModelled(`dmsetup ${verb}`);
  }
};
