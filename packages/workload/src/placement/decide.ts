// Chooses the next step in placing a DRBDResource. The first check that has something to do, or to wait for, wins.
import {
  ANNOTATIONS,
  currentReplica,
  FINALIZERS,
  holderPodName,
  LABELS,
  labelValue,
  metadataClaimName,
  type DrbdVolume,
  type Placement,
} from '@site-recovery/api';
import {
  hasFinalizer,
  jsonEqual,
  type PersistentVolume,
  type PersistentVolumeClaim,
  type Pod,
} from '@site-recovery/kube';
import { freePort, minorSource } from './allocate.ts';
import { hasEnded, holderOf, isDismissed, isFenced, isTerminating, named, type Facts } from './facts.ts';
import { followsVm, holdsUpDrain, incomingHolderNames, nodeOfVm, wayToVm } from './following.ts';
import * as frontends from './frontends.ts';
import { holderPod, schedulingDigest } from './holder.ts';
import { anyOf, wait, type Check, type Step } from './step.ts';
import { misclassedMetadata, unprovisioned } from './unbound-claims.ts';
import { hasShutOutPods, visitsAreOutdated } from './visiting.ts';
import { isOwnedBy, metadataClaim } from './volumes.ts';

const isLeaving = ({ resource }: Facts): boolean =>
  isTerminating(resource) || resource.status?.placement?.releaseRequested === true;

function isOnDrbd({ resource }: Facts): boolean {
  const reported = currentReplica(resource)?.volumes ?? [];
  return resource.spec.volumes.some(({ attach }) => attach) || reported.some(({ disk }) => disk !== undefined);
}

const needsFinalizer: Check = ({ resource }) =>
  isTerminating(resource) || hasFinalizer(resource, FINALIZERS.placement) ? undefined : { do: 'addFinalizer' };

const mayLeaveNode: Check = (facts) => {
  const { resource, node } = facts;
  const placement = resource.status?.placement;
  if (!placement) return undefined;
  const isFree = !isOnDrbd(facts) || currentReplica(resource)?.released === true;
  const { initialNode = placement.node } = resource.spec.scheduling ?? {};
  const vmHasMoved = !isOnDrbd(facts) && initialNode !== placement.node;
  if (!isFenced(node) && !vmHasMoved && !(isLeaving(facts) && isFree)) return undefined;
  const next =
    placement.successor && !isTerminating(resource)
      ? placementOfHolders(facts, undefined, !placement.alternateHolders)
      : undefined;
  return next?.do === 'place' ? next : { do: 'place', placement: undefined };
};

const isEvicted: Check = (facts) => {
  const placement = facts.resource.status?.placement;
  if (!placement || isLeaving(facts)) return undefined;
  const isOnItsWayOut = ({ disk, holderUid }: Placement['volumes'][number]): boolean => {
    const holder = holderOf(facts, disk);
    return holder?.metadata.uid === holderUid && isTerminating(holder) && !isDismissed(holder);
  };
  return placement.volumes.some(isOnItsWayOut)
    ? { do: 'place', placement: { ...placement, releaseRequested: true } }
    : undefined;
};

const agentsAreNotTold: Check = ({ resource: { metadata, status } }) => {
  const node = status?.placement?.node;
  const labels = { [LABELS.node]: node && labelValue(node), [LABELS.visited]: status?.visits && 'true' };
  const isTold = Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value);
  return isTold ? undefined : { do: 'label', labels };
};

/** A release cannot be called off. One that was only to follow the VM is left until the VM next stops or moves. */
const hasVmReturned = (facts: Facts): boolean =>
  nodeOfVm(facts) === facts.resource.status?.placement?.node && ![facts.resource, ...facts.holders].some(isTerminating);

/** An evicted holder can end with a reboot, before the copy is let go. That may wait for a sync from this very copy. */
function hasLostDiskTooEarly({ resource }: Facts): boolean {
  const { spec, status } = resource;
  const report = currentReplica(resource);
  const isMissing = ({ number, attach }: DrbdVolume): boolean =>
    attach === true && !report?.volumes.some((volume) => volume.number === number && volume.backingBytes !== undefined);
  return !!report && !isTerminating(resource) && spec.release !== status?.placement?.id && spec.volumes.some(isMissing);
}

const awaitsRelease: Check = (facts) => {
  const placement = facts.resource.status?.placement;
  if (!placement || !isLeaving(facts) || hasVmReturned(facts)) return undefined;
  if (hasLostDiskTooEarly(facts)) {
    const message = `The copy may not leave node ${placement.node} yet, and has lost a disk's holder there. If that lasts, uncordon the node, so that the copy can come up and sync first.`;
    // A cordoned node would take no new holder.
    return facts.node?.spec?.unschedulable ? wait('Releasing', message, true) : undefined;
  }
  return wait(
    'Releasing',
    `The copy leaves node ${placement.node} once the agent there has let go of it: its VM must be stopped or gone to a node that the copy can follow it to, and the other copy current. If the node is off for good, delete it or taint it out-of-service.`,
    true,
  );
};

/** The disks whose holder and claims must stay: those that are wanted, and those that DRBD still has. */
function disksInUse({ resource }: Facts): string[] {
  if (isTerminating(resource)) return [];
  const placed = resource.status?.placement?.volumes ?? [];
  return [...resource.spec.volumes, ...placed].map(({ disk }) => disk);
}

/** Undefined where the scheduler is to choose. */
function intendedNode(facts: Facts): string | undefined {
  const { spec, status } = facts.resource;
  const way = wayToVm(facts);
  return status?.placement?.node ?? spec.scheduling?.initialNode ?? (way?.by === 'nothing' ? undefined : way?.node);
}

/** Holders are made afresh for each placement, so that all of them are on one node. */
const hasStrayHolders: Check = (facts) => {
  const { resource, holders } = facts;
  const placement = resource.status?.placement;
  const wanted = new Set(
    disksInUse(facts).map((disk) => holderPodName(resource.metadata.name, disk, placement?.alternateHolders)),
  );
  const incoming = incomingHolderNames(facts);
  const node = intendedNode(facts);
  // A pod's constraints cannot change, and the VM's may have, to get it a node.
  const asksInVain = ({ metadata, spec }: Pod): boolean =>
    !spec?.nodeName && metadata.annotations?.[ANNOTATIONS.schedulingDigest] !== schedulingDigest(resource);
  const isLost = (pod: Pod): boolean =>
    isTerminating(pod) || (pod.spec?.nodeName !== undefined && isFenced(facts.nodeNamed(pod.spec.nodeName)));
  const isStray = (pod: Pod): boolean =>
    !wanted.has(pod.metadata.name) ||
    !isOwnedBy(resource, pod) ||
    hasEnded(pod) ||
    asksInVain(pod) ||
    (node !== undefined && (pod.spec?.nodeName ?? node) !== node) ||
    (!placement && holders.some(isLost));
  return anyOf('remove', {
    pods: holders.filter((pod) => isStray(pod) && !isDismissed(pod) && !incoming.includes(pod.metadata.name)),
  });
};

const hasStrayVolumes: Check = (facts) => {
  const { resource, claims, frontendVolumes } = facts;
  // Between two placements the frontends stay, since the copy may come back to the same node.
  if (!resource.status?.placement && !isTerminating(resource)) return undefined;
  const wanted = frontends.wantedFrontends(facts);
  const metadataNames = disksInUse(facts).map((disk) => metadataClaimName(resource.metadata.name, disk));
  const isWanted = ({ metadata, spec }: PersistentVolumeClaim): boolean =>
    metadataNames.includes(metadata.name) ||
    wanted.some(({ claim }) => claim.metadata.name === metadata.name && claim.spec?.volumeName === spec?.volumeName);
  const isUsable = ({ metadata, status }: PersistentVolume): boolean =>
    status?.phase !== 'Released' && wanted.some(({ volume }) => volume.metadata.name === metadata.name);
  return anyOf('remove', {
    claims: claims.filter((claim) => isOwnedBy(resource, claim) && !isWanted(claim) && !isTerminating(claim)),
    volumes: frontendVolumes.filter((volume) => !isUsable(volume) && !isTerminating(volume)),
  });
};

const isDeleted: Check = ({ resource, holders }) => {
  if (!isTerminating(resource)) return undefined;
  if (holders.length === 0) return { do: 'removeFinalizer' };
  return wait('Releasing', `Pod ${holders[0]?.metadata.name} is ending.`, true);
};

/** Metadata that an earlier resource left would describe another disk's history. */
const hasLeftovers: Check = ({ resource, claims, holders }) => {
  const names = resource.spec.volumes.map(({ disk }) => metadataClaimName(resource.metadata.name, disk));
  const old = [
    ...claims.filter((claim) => names.includes(claim.metadata.name) && !isOwnedBy(resource, claim)),
    ...(resource.status?.placement ? [] : holders.filter(isTerminating)),
  ][0];
  return old && wait('Starting', `${old.kind} ${old.metadata.name}, of an earlier placement, must go first.`, true);
};

const hasMisclassedMetadata: Check = (facts) => anyOf('remove', { claims: misclassedMetadata(facts) });

const lacksHolders: Check = (facts) => {
  const { resource, claims, holders, image } = facts;
  const { volumes } = resource.spec;
  const { placement } = resource.status ?? {};
  const node = intendedNode(facts) ?? holders.find(({ spec }) => spec?.nodeName)?.spec?.nodeName;
  // The first holder picks the node, and the others follow it.
  const next = node ? volumes : volumes.slice(0, 1);
  return anyOf('create', {
    claims: volumes
      .map((volume) => metadataClaim(resource, volume))
      .filter(({ metadata }) => !named(claims, metadata.name)),
    pods: next
      .filter(({ disk }) => !holderOf(facts, disk))
      .map((volume) => holderPod(resource, volume, image, node, placement?.alternateHolders)),
  });
};

type Held = Omit<Placement['volumes'][number], 'minor'> & { node: string };

function heldVolume(facts: Facts, { number, disk, backingClaim }: DrbdVolume, isAlternate?: boolean): Held | undefined {
  const holder = holderOf(facts, disk, isAlternate);
  const boundTo = (claim: string): string | undefined => named(facts.claims, claim)?.spec?.volumeName;
  const backingVolume = boundTo(backingClaim);
  const metadataVolume = boundTo(metadataClaimName(facts.resource.metadata.name, disk));
  const node = holder?.spec?.nodeName;
  if (!node || holder.status?.phase !== 'Running' || isTerminating(holder)) return undefined;
  if (!backingVolume || !metadataVolume) return undefined;
  return { number, disk, holderUid: holder.metadata.uid, backingVolume, metadataVolume, node };
}

/** Without a current placement, a new one on the holders' node. */
function placementOfHolders(facts: Facts, current: Placement | undefined, isAlternate?: boolean): Step | undefined {
  const { resource } = facts;
  const held = resource.spec.volumes.flatMap((volume) => heldVolume(facts, volume, isAlternate) ?? []);
  const node = current?.node ?? held[0]?.node;
  if (!node || (!current && held.length < resource.spec.volumes.length)) return undefined;

  const isNeeded = ({ number }: { number: number }): boolean =>
    [...resource.spec.volumes, ...(currentReplica(resource)?.volumes ?? [])].some((kept) => kept.number === number);
  const volumes = new Map(current?.volumes.filter(isNeeded).map((volume) => [volume.number, volume]));
  let nextMinor: (() => number) | undefined;
  for (const { node: _node, ...volume } of held) {
    const minor = volumes.get(volume.number)?.minor ?? (nextMinor ??= minorSource(facts.placementsOn(node)))();
    volumes.set(volume.number, { ...volume, minor });
  }
  const port = current?.port ?? freePort(facts.placementsOn(node), facts.ports);
  if (port === undefined) {
    return wait(
      'PortsExhausted',
      `Node ${node} has no free port. Widen this cluster's portRange in the ProtectionZone.`,
    );
  }
  const placement = {
    id: facts.newId,
    alternateHolders: isAlternate || undefined,
    ...current,
    node,
    port,
    volumes: [...volumes.values()],
  };
  return jsonEqual(placement, current) ? undefined : { do: 'place', placement };
}

const placementIsOutdated: Check = (facts) => placementOfHolders(facts, facts.resource.status?.placement);

const claimIsPending: Check = (facts) => {
  const pending = unprovisioned(facts);
  return pending && wait(pending.reason, pending.message, pending.reason === 'Starting');
};

const holderIsPending: Check = (facts) => {
  const volume = facts.resource.spec.volumes.find((candidate) => !heldVolume(facts, candidate));
  if (!volume) return undefined;
  const { metadata, status } = facts.resource;
  const pod = holderPodName(metadata.name, volume.disk, status?.placement?.alternateHolders);
  const refusal = holderOf(facts, volume.disk)?.status?.conditions?.find(({ status }) => status === 'False');
  return refusal?.message
    ? wait('Unschedulable', `Pod ${pod}, which holds disk ${volume.disk}, has no node: ${refusal.message}`)
    : wait(
        'Starting',
        `Pod ${pod} is attaching the volumes of disk ${volume.disk}. Its Events say how that goes.`,
        true,
      );
};

const CHECKS = [
  needsFinalizer,
  mayLeaveNode,
  isEvicted,
  agentsAreNotTold,
  visitsAreOutdated,
  hasShutOutPods,
  followsVm,
  holdsUpDrain,
  frontends.mobilityIsOutdated,
  awaitsRelease,
  hasStrayHolders,
  hasStrayVolumes,
  isDeleted,
  hasLeftovers,
  hasMisclassedMetadata,
  lacksHolders,
  placementIsOutdated,
  frontends.frontendsAreOutdated,
  frontends.growthIsUnannounced,
  claimIsPending,
  holderIsPending,
  frontends.hasMisplacedPods,
  frontends.oldFrontendLingers,
  frontends.frontendIsPending,
  frontends.isConverted,
];

export function nextStep(facts: Facts): Step {
  for (const check of CHECKS) {
    const step = check(facts);
    if (step) return step;
  }
  return { do: 'nothing' };
}
