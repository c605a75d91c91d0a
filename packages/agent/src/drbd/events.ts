// Reads `drbdsetup events2`, of DRBD 8.4 and 9.
import type { DrbdState } from '@site-recovery/arbitration';

export interface DrbdEvent {
  object: string;
  resource: string;
  fields: Record<string, string | undefined>;
}

const KIB = 1024;

export function parseEvent(line: string): DrbdEvent | undefined {
  const [, object = '', ...words] = line.trim().split(/\s+/);
  const pairs = words.map((word) => /^([^:]+):(.*)$/.exec(word)?.slice(1, 3)).filter((pair) => pair !== undefined);
  const fields = Object.fromEntries(pairs) as DrbdEvent['fields'];
  return fields.name === undefined ? undefined : { object, resource: fields.name, fields };
}

/** Whether the event shows that replication stopped, however briefly. */
export const interrupts = ({ fields: { connection = 'Connected', replication } }: DrbdEvent): boolean =>
  connection !== 'Connected' || replication === 'Off';

/** One resource, from the output of `events2 --now --statistics`. Undefined when it is down. */
export function parseState(output: string, resource: string): DrbdState | undefined {
  // Taking a cut-off listing for "down", or for "no such volume", would set off the wrong commands.
  if (!/^exists -\s*$/m.test(output)) throw new Error(`drbdsetup events2 did not finish its listing of ${resource}`);
  const events = output.split('\n').map(parseEvent);
  const all = (object: string): DrbdEvent['fields'][] =>
    events.flatMap((event) => (event?.resource === resource && event.object === object ? [event.fields] : []));
  const [own] = all('resource');
  if (!own) return undefined;
  const [connection] = all('connection');
  const peers = new Map(all('peer-device').map((fields) => [fields.volume, fields]));
  return {
    role: own.role === 'Primary' ? 'Primary' : 'Secondary',
    frozen: own.suspended?.split(',').includes('fencing') ?? false,
    connection: connection?.connection ?? 'StandAlone',
    peerRole: connection?.role ?? 'Unknown',
    hasPeer: connection !== undefined,
    paths: all('path').map(({ local = '', peer = '' }) => ({ local, peer })),
    volumes: all('device').map((device) => {
      const peer = peers.get(device.volume);
      return {
        number: Number(device.volume),
        minor: Number(device.minor),
        disk: device.disk ?? 'Diskless',
        sizeBytes: Number(device.size ?? 0) * KIB,
        peerDisk: peer?.['peer-disk'] ?? 'DUnknown',
        replication: peer?.replication ?? 'Off',
        outOfSyncBytes: Number(peer?.['out-of-sync'] ?? 0) * KIB,
      };
    }),
  };
}
