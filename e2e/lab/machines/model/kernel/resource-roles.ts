// On DRBD 9 the role belongs to the resource, so all of its volumes change at once.
import { recover, timeOut } from './connection.ts';
import { JUST_CREATED, nextUuid, startGeneration } from './generations.ts';
import { abandonInFlight } from './io.ts';
import { startResync } from './resync.ts';
import { commit, isPrimary, peerDevice, Refusal, type Device, type Resource } from './state.ts';

const hasGoodData = ({ disk, peerDisk, replication }: Device): boolean =>
  disk === 'UpToDate' || (replication !== 'Off' && peerDisk === 'UpToDate');

const isOpen = (devices: Device[]): boolean => devices.some(({ openCount }) => openCount > 0);

export function promoteResource(resource: Resource, force: boolean): void {
  if (isPrimary(resource)) return;
  timeOut(resource);
  recover(resource);
  const { peerObject } = resource;
  const devices = [...resource.devices.values()];
  if (devices.some(({ peerRole }) => peerRole === 'Primary')) {
    throw new Refusal(-1, 'Multiple primaries not allowed by config');
  }
  if (resource.failsIo && isOpen(devices)) throw new Refusal(-12, 'Device is held open by someone');

  const lacking = devices.filter((device) => !hasGoodData(device));
  const unheard = peerObject ? devices.filter(({ peerDisk }) => peerDisk === 'DUnknown') : [];
  // With no helper to say otherwise, a peer that is asked to stand back is taken to have done so.
  const isVouchedFor = force || unheard.some(({ disk }) => disk === 'Consistent');
  const upgrades = lacking.length > 0;
  if (upgrades && (!isVouchedFor || lacking.some(({ backing }) => !backing))) {
    throw new Refusal(-2, 'Need access to UpToDate data');
  }
  if (unheard.length > 0 && peerObject?.fencing !== 'dont-care') {
    if (!force || !upgrades) throw new Refusal(-7, 'Refusing to be Primary while peer is not outdated');
    for (const device of unheard) device.peerDisk = 'Outdated';
  }

  resource.failsIo = false;
  if (resource.net) resource.net.discardMyData = false;
  for (const device of devices) {
    device.role = 'Primary';
    device.owesGeneration = !upgrades;
    if (upgrades) declareUpToDate(resource, device, lacking.includes(device));
    commit(resource, device);
  }
}

function declareUpToDate(resource: Resource, device: Device, lackedData: boolean): void {
  const generations = device.backing?.metadata.generations;
  const peer = peerDevice(resource, device);
  if (!generations || (peer?.backing && !lackedData)) return;
  device.disk = 'UpToDate';
  // Two new disks that are each forced have no past in common.
  if (generations.current === JUST_CREATED) generations.current = nextUuid(resource);
  // While the bitmap already counts from an older generation, even a forced promotion begins no other.
  if (generations.bitmap === 0n) startGeneration(generations, nextUuid(resource));
  if (peer) startResync(resource, device, peer, true);
}

/** Forced, it fails the writes that wait, and neither thaws nor starts the generation that a thaw would. */
export function demoteResource(resource: Resource, force: boolean): void {
  const devices = [...resource.devices.values()];
  if (!isPrimary(resource)) return;
  if (isOpen(devices) && !force) throw new Refusal(-12, 'Device is held open by someone');
  resource.failsIo = isOpen(devices);
  for (const device of devices) {
    device.role = 'Secondary';
    device.owesGeneration = false;
    abandonInFlight(device);
    commit(resource, device);
  }
}
