import { timeOut } from './connection.ts';
import { nextUuid, startGeneration } from './generations.ts';
import { startResync } from './resync.ts';
import { commit, peerDevice, Refusal, type Device, type Resource } from './state.ts';

export function promote(resource: Resource, device: Device, force: boolean): void {
  if (device.role === 'Primary') return;
  // A promotion pings the peer first, and so finds out that it is gone.
  timeOut(resource);
  if ([...resource.devices.values()].some(({ peerRole }) => peerRole === 'Primary')) {
    throw new Refusal(-1, 'Multiple primaries not allowed by config', device.minor);
  }

  const alone = device.replication === 'Off';
  const fenced = device.options.fencing !== 'dont-care';
  const hasGoodData = device.disk === 'UpToDate' || (!alone && device.peerDisk === 'UpToDate');
  const forced = force && !hasGoodData && device.disk !== 'Diskless';
  const trusted = device.disk === 'Consistent' && !fenced;
  if (!hasGoodData && !forced && !trusted) throw new Refusal(-2, 'Need access to UpToDate data', device.minor);
  if (alone && fenced && device.peerDisk === 'DUnknown') {
    if (!force) throw new Refusal(-7, 'Refusing to be Primary while peer is not outdated', device.minor);
    device.peerDisk = 'Outdated';
  }

  device.role = 'Primary';
  if (forced || trusted) device.disk = 'UpToDate';
  if (resource.net) resource.net.discardMyData = false;
  const generations = device.backing?.metadata.generations;
  const withoutPeerDisk = alone || device.peerDisk === 'Diskless';
  if (generations && (forced || (withoutPeerDisk && generations.bitmap === 0n))) {
    startGeneration(generations, nextUuid(resource));
  }
  const peer = peerDevice(resource, device);
  if (forced && peer) startResync(resource, device, peer, true);
  commit(resource, device);
}

export function demote(resource: Resource, device: Device): void {
  if (device.role === 'Secondary') return;
  if (device.openCount > 0) throw new Refusal(-12, 'Device is held open by someone', device.minor);
  device.role = 'Secondary';
  commit(resource, device);
}
