import { compareGenerations, nextUuid, startGeneration, type Verdict } from './generations.ts';
import { abandonInFlight, resendInFlight } from './io.ts';
import { startResync } from './resync.ts';
import { capacity, pinnedWithin, setSize } from './sizes.ts';
import { commit, emptyBitmap, type Device, type Metadata, type Resource } from './state.ts';

interface Side {
  resource: Resource;
  device: Device;
}

type Plan = { source: Side; target: Side; full: boolean } | 'no-resync' | 'refuse';

/** Starts replicating one volume of two connected resources. False means that they must drop the connection. */
export function shakeHands(own: Side, peer: Side): boolean {
  const devices = [own.device, peer.device];
  const pins = devices.map(({ pinnedBytes }) => pinnedBytes).filter((bytes) => bytes > 0);
  const pinnedBytes = pins.length > 0 ? Math.min(...pins) : 0;
  const available = Math.min(capacity(own.device), capacity(peer.device));
  const sizeBytes = available === Infinity ? 0 : pinnedWithin(available, pinnedBytes);
  if (devices.some((device) => hasData(device) && sizeBytes < device.sizeBytes)) return false;
  if (devices.every(({ role }) => role === 'Primary')) return false;
  if (hasServedOtherData(own, peer) || hasServedOtherData(peer, own)) return false;

  startGenerationForRebootedPeer(own, peer);
  startGenerationForRebootedPeer(peer, own);
  const plan = planResync(own, peer);
  if (plan === 'refuse') return false;
  // DRBD asks its helper before each resync.
  if (plan !== 'no-resync' && [own, peer].some(({ resource }) => resource.node?.helperFails)) return false;
  settleInFlight(own, peer, plan);
  settleInFlight(peer, own, plan);

  const grew = devices.some((device) => hasData(device) && sizeBytes > device.sizeBytes);
  for (const device of devices) {
    if (device.backing) device.pinnedBytes = pinnedBytes;
    setSize(device, sizeBytes);
    device.replication = 'Established';
    device.owesGeneration = false;
    if (plan === 'no-resync' && hasData(device)) device.disk = 'UpToDate';
  }
  if (plan !== 'no-resync') startResync(plan.source.resource, plan.source.device, plan.target.device, plan.full);
  else if (grew) resyncNewSpace(own, peer);
  commit(own.resource, own.device);
  commit(peer.resource, peer.device);
  return true;
}

/** A Primary with no disk goes on only from the generation that it has served. DRBD 9 lets a peer with no data in. */
function hasServedOtherData({ resource, device }: Side, { device: other }: Side): boolean {
  if (device.role !== 'Primary' || device.servedUuid === undefined || !other.backing) return false;
  return (resource.major === 8 || hasData(other)) && other.backing.metadata.generations.current !== device.servedUuid;
}

function settleInFlight({ resource, device }: Side, peer: Side, plan: Plan): void {
  if (plan !== 'no-resync' || !peer.device.backing) return abandonInFlight(device);
  resendInFlight(device, peer.device);
  // DRBD 9 takes two copies of one generation to be equal, whatever their bitmaps say.
  if (resource.major === 9 && device.backing && hasData(device)) device.backing.metadata.bitmap = emptyBitmap();
}

export function resyncNewSpace(own: Side, peer: Side): void {
  const [source, target] = peer.device.role === 'Primary' ? [peer, own] : [own, peer];
  startResync(source.resource, source.device, target.device, false);
}

function hasData({ disk }: Device): boolean {
  return disk !== 'Diskless' && disk !== 'Inconsistent';
}

/** A frozen Primary cannot resend its pending writes to a peer that has restarted, so it resyncs that peer. */
function startGenerationForRebootedPeer({ resource, device }: Side, peer: Side): void {
  const generations = device.backing?.metadata.generations;
  if (!generations || !device.owesGeneration || peer.device.disk !== 'Consistent') return;
  if (generations.current !== peer.device.backing?.metadata.generations.current) return;
  startGeneration(generations, nextUuid(resource));
  device.owesGeneration = false;
}

function planResync(own: Side, peer: Side): Plan {
  const [mine, theirs] = [own.device.backing?.metadata, peer.device.backing?.metadata];
  if (!mine || !theirs) return 'no-resync';

  let verdict = compareGenerations(mine.generations, theirs.generations);
  if (verdict.kind === 'unrelated') return 'refuse';
  if (verdict.kind === 'same') verdict = afterCrash(own.device, mine, peer.device, theirs);
  if (hasData(own.device) !== hasData(peer.device)) {
    const full = 'full' in verdict ? verdict.full : verdict.kind === 'split-brain';
    verdict = { kind: hasData(own.device) ? 'ahead' : 'behind', full };
  }
  if (verdict.kind === 'split-brain') {
    const discards = own.resource.net?.discardMyData;
    if (discards === peer.resource.net?.discardMyData) return 'refuse';
    verdict = { kind: discards ? 'behind' : 'ahead', full: false };
  }
  if (!('full' in verdict)) return 'no-resync';

  const [source, target] = verdict.kind === 'ahead' ? [own, peer] : [peer, own];
  if (!hasData(source.device) || (target.device.role === 'Primary' && hasData(target.device))) return 'refuse';
  return { source, target, full: verdict.full };
}

/** A Primary that crashed may hold writes that its peer never got, though their generations are the same. */
function afterCrash(own: Device, mine: Metadata, peer: Device, theirs: Metadata): Verdict {
  if (!mine.crashed && !theirs.crashed) return { kind: 'same' };
  const ahead = own.role === 'Primary' || (peer.role !== 'Primary' && mine.crashed);
  return { kind: ahead ? 'ahead' : 'behind', full: false };
}
