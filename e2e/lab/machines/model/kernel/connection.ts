import { nextUuid, replaceBitmapUuid, startGeneration } from './generations.ts';
import { shakeHands } from './handshake.ts';
import { abandonInFlight, payGeneration } from './io.ts';
import { commit, fencingOf, isPrimary, Refusal, type Device, type NetOptions, type Resource } from './state.ts';

export function connect(resource: Resource, net: NetOptions): void {
  if (resource.connection !== 'StandAlone') {
    if (resource.major === 9) throw new Refusal(125, 'Device has a net-config (use disconnect first)');
    throw new Refusal(102, 'Local address(port) already in use.');
  }
  if (net.discardMyData && isPrimary(resource)) throw new Refusal(123, '--discard-my-data not allowed when primary.');
  resource.net = net;
  resource.connection = 'Connecting';
}

/** Two waiting resources reach each other. They show Connected before they have compared their data. */
export function meet(own: Resource, peer: Resource): void {
  if (own.net?.secret !== peer.net?.secret) {
    for (const side of [own, peer]) loseConnection(side, 'StandAlone');
    return;
  }
  for (const side of [own, peer]) recover(side);
  own.peer = peer;
  peer.peer = own;
  own.connection = peer.connection = 'Connected';
}

/** Compares the data of each volume that both sides have and that does not replicate yet. */
export function negotiate(own: Resource): void {
  const { peer } = own;
  if (!peer) return;
  for (const device of own.devices.values()) {
    const other = peer.devices.get(device.volume);
    if (!other || device.replication !== 'Off') continue;
    if (!shakeHands({ resource: own, device }, { resource: peer, device: other })) {
      for (const side of [own, peer]) loseConnection(side, 'StandAlone');
      return;
    }
  }
  for (const side of [own, peer]) {
    if (side.net) side.net.discardMyData = false;
    if ([...side.devices.values()].every(({ replication }) => replication !== 'Off')) side.frozen = false;
  }
}

/** The link or the peer is gone, and neither side knows yet. */
export function silence(resource: Resource): void {
  if (resource.peer) delete resource.peer.peer;
  delete resource.peer;
}

/** Ends the wait for a silent peer. */
export function timeOut(resource: Resource): void {
  if (resource.connection === 'Connected' && !resource.peer) loseConnection(resource, 'Connecting');
}

export function disconnect(resource: Resource, force: boolean): void {
  const { peer } = resource;
  if (peer && !force) {
    outdateForFencedPrimary(resource, peer);
    outdateForFencedPrimary(peer, resource);
  }
  loseConnection(resource, 'StandAlone');
  if (peer) loseConnection(peer, 'Connecting');
}

/** An orderly parting marks the Secondary Outdated, which is why the Primary need not freeze. */
function outdateForFencedPrimary(primary: Resource, secondary: Resource): void {
  for (const device of primary.devices.values()) {
    const other = secondary.devices.get(device.volume);
    if (device.role !== 'Primary' || fencingOf(primary, device) === 'dont-care' || other?.disk !== 'UpToDate') continue;
    other.disk = 'Outdated';
    device.peerDisk = 'Outdated';
  }
}

function loseConnection(resource: Resource, next: 'StandAlone' | 'Connecting'): void {
  silence(resource);
  resource.connection = next;
  if (next === 'StandAlone') delete resource.net;

  const replicating = [...resource.devices.values()].filter(({ replication }) => replication !== 'Off');
  const hadPeerData = replicating.filter(({ peerDisk }) => peerDisk === 'UpToDate' || peerDisk === 'Outdated');
  for (const device of replicating) {
    if (resource.major === 9 && device.peerRole === 'Primary' && device.disk === 'UpToDate') {
      Object.assign(device, { disk: 'Consistent', isRecovering: true });
    }
    device.replication = 'Off';
    device.peerRole = 'Unknown';
    if (device.peerDisk !== 'Inconsistent' && device.peerDisk !== 'Outdated') device.peerDisk = 'DUnknown';
    if (mustFreeze(resource, device)) resource.frozen = true;
  }
  for (const device of hadPeerData) if (device.role === 'Primary') goOnAlone(resource, device);
  for (const device of replicating) {
    if (!resource.frozen) abandonInFlight(device);
    commit(resource, device);
  }
}

function mustFreeze(resource: Resource, device: Device): boolean {
  // With no disk at all, DRBD 9 fails the I/O instead.
  if (resource.major === 9 && ![...resource.devices.values()].some(({ backing }) => backing)) return false;
  const isFenced = fencingOf(resource, device) === 'resource-and-stonith';
  return device.role === 'Primary' && device.peerDisk === 'DUnknown' && isFenced;
}

export const isRecovering = ({ devices }: Resource): boolean => [...devices.values()].some((each) => each.isRecovering);

/** Ends the moment in which a replica that has lost its Primary is only Consistent. */
export function recover(resource: Resource): void {
  for (const device of resource.devices.values()) {
    if (device.isRecovering && device.disk === 'Consistent') device.disk = 'UpToDate';
    device.isRecovering = false;
    commit(resource, device);
  }
}

/** Marks the point from which this copy differs from its peer's. */
export function goOnAlone(resource: Resource, device: Device): void {
  const generations = device.backing?.metadata.generations;
  if (generations?.bitmap !== 0n || device.disk !== 'UpToDate') return;
  if (resource.frozen) device.owesGeneration = true;
  else startGeneration(generations, nextUuid(resource));
}

/** Freezing belongs to the resource, so resuming one volume thaws them all. */
export function resumeIo(resource: Resource, device: Device): void {
  payGeneration(resource, device);
  for (const each of resource.frozen ? resource.devices.values() : []) abandonInFlight(each);
  resource.frozen = false;
}

/** Unlike every other way to a new generation, this one does not keep the bitmap's. */
export function newCurrentUuid(resource: Resource, device: Device): void {
  const generations = device.backing?.metadata.generations;
  if (!generations) throw new Refusal(138, 'Device does not have a disk-config', device.minor);
  if (device.replication !== 'Off') throw new Refusal(151, 'Need to be StandAlone', device.minor);
  replaceBitmapUuid(generations, 0n);
  startGeneration(generations, nextUuid(resource));
}
