import { isBlocked } from './kernel/io.ts';
import { isPrimary, outOfSyncBytes, type Resource } from './kernel/state.ts';

const KIB = 1024;

/** One line's worth of `drbdsetup events2`. */
interface Described {
  identity: string;
  state: string[];
  statistics: string[];
}

interface Listener {
  resource: string | undefined;
  statistics: boolean;
  onLine(line: string): void;
  onEnd(): void;
}

const isOfPeer = ({ identity }: Described): boolean => identity.includes(' peer-node-id:');

function describe(resource: Resource): Described[] {
  const name = `name:${resource.name}`;
  const { major, peerObject, net } = resource;
  const peer = `${name} peer-node-id:${peerObject?.nodeId ?? 0}${(peerObject ?? net) ? ' conn-name:peer' : ''}`;
  const devices = [...resource.devices.values()].sort((a, b) => a.volume - b.volume);
  const peerRole = ['Primary', 'Secondary'].find((role) => devices.some((device) => device.peerRole === role));
  const objects = [
    {
      identity: `resource ${name}`,
      state: [
        `role:${isPrimary(resource) ? 'Primary' : 'Secondary'}`,
        `suspended:${resource.frozen ? 'fencing' : 'no'}`,
      ],
      statistics: ['write-ordering:flush'],
    },
    {
      identity: `connection ${peer}`,
      state: [`connection:${resource.connection}`, `role:${peerRole ?? 'Unknown'}`],
      statistics: ['congested:no'],
    },
    ...devices.map(({ volume, minor, disk, sizeBytes }) => ({
      identity: `device ${name} volume:${volume} minor:${minor}`,
      state: [`disk:${disk}`],
      statistics: [`size:${Math.floor(sizeBytes / KIB)}`, `blocked:${isBlocked(resource) ? 'upper' : 'no'}`],
    })),
    ...devices.map((device) => ({
      identity: `peer-device ${peer} volume:${device.volume}`,
      state: [`replication:${device.replication}`, `peer-disk:${device.peerDisk}`, 'resync-suspended:no'],
      statistics: [`out-of-sync:${Math.ceil(outOfSyncBytes(device) / KIB)}`],
    })),
    ...(peerObject?.paths ?? []).map(({ local, remote }) => ({
      identity: `path ${peer} local:${local} peer:${remote}`,
      state: [`established:${resource.connection === 'Connected' ? 'yes' : 'no'}`],
      statistics: [],
    })),
  ];
  return objects.filter((object) => major === 8 || peerObject !== undefined || !isOfPeer(object));
}

function line(verb: string, { identity, state, statistics }: Described, withStatistics: boolean): string {
  return [verb, identity, ...state, ...(withStatistics ? statistics : [])].join(' ');
}

export function currentState(resources: Iterable<Resource>, withStatistics: boolean): string[] {
  return [...[...resources].flatMap(describe).map((object) => line('exists', object, withStatistics)), 'exists -'];
}

/** A node's stream of DRBD events. As in DRBD, a change names only what changed, and progress is no change. */
export class EventFeed {
  private readonly listeners = new Set<Listener>();
  private readonly published = new Map<string, Described[]>();

  listen(listener: Listener): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** Without a resource, announces that the named one is gone. */
  publish(name: string, resource?: Resource): void {
    const before = this.published.get(name) ?? [];
    const after = (resource ? describe(resource) : []).filter(
      (object) => (resource?.peerObject ?? resource?.net) !== undefined || !isOfPeer(object),
    );
    if (resource) this.published.set(name, after);
    else this.published.delete(name);

    for (const object of after) {
      const old = before.find(({ identity }) => identity === object.identity);
      const state = object.state.filter((field) => !old?.state.includes(field));
      if (state.length > 0) this.send(name, old ? 'change' : 'create', { ...object, state });
    }
    for (const { identity } of before.reverse()) {
      if (after.some((object) => object.identity === identity)) continue;
      const state = identity.startsWith('connection') ? ['connection:StandAlone'] : [];
      if (state.length > 0) this.send(name, 'change', { identity, state, statistics: [] });
      this.send(name, 'destroy', { identity, state: [], statistics: [] });
    }
  }

  close(): void {
    for (const listener of this.listeners) listener.onEnd();
    this.listeners.clear();
  }

  private send(name: string, verb: string, object: Described): void {
    for (const listener of this.listeners) {
      if ((listener.resource ?? name) === name) listener.onLine(line(verb, object, listener.statistics));
    }
  }
}
