// Chooses the next step in placing a DRBDResource. The first check that has something to do, or to wait for, wins.
import {
  ANNOTATIONS,
  currentReplica,
  FINALIZERS,
  holderPodName,
  LABELS,
  labelValue,
  metadataClaimName,
  parseQuantity,
  type DrbdVolume,
  type Placement,
  type Problem,
} from '@site-recovery/api';
import {
  hasFinalizer,
  jsonEqual,
  type PersistentVolume,
  type PersistentVolumeClaim,
  type Pod,
  type Stored,
} from '@site-recovery/kube';
import { freePort, minorSource } from './allocate.ts';
import { isFenced, named, type Facts } from './facts.ts';
import { holderPod, schedulingDigest } from './holder.ts';
import { misclassedMetadata, unprovisioned } from './unbound-claims.ts';
import { frontend, isOwnedBy, metadataClaim } from './volumes.ts';

export interface Objects {
  pods?: Pod[];
  claims?: PersistentVolumeClaim[];
  volumes?: PersistentVolume[];
}

export type Step =
  | { do: 'addFinalizer' | 'removeFinalizer' | 'nothing' }
  | { do: 'create' | 'update'; objects: Objects }
  | { do: 'remove'; objects: Objects }
  | { do: 'place'; placement: Placement | undefined }
  | { do: 'labelNode'; value: string | undefined }
  | { do: 'endMisplaced'; pods: Pod[] }
  | { do: 'wait'; problem: Problem; isRoutine?: boolean };

type Check = (facts: Facts) => Step | undefined;

const wait = (reason: string, message: string, isRoutine = false): Step => ({
  do: 'wait',
  problem: { reason, message },
  isRoutine,
});

const isTerminating = ({ metadata }: { metadata: { deletionTimestamp?: string } }): boolean =>
  metadata.deletionTimestamp !== undefined;

const anyOf = (action: 'create' | 'update' | 'remove', objects: Objects): Step | undefined =>
  [objects.pods, objects.claims, objects.volumes].some((list) => list?.length) ? { do: action, objects } : undefined;

const holderOf = ({ resource, holders }: Facts, disk: string): Stored<Pod> | undefined =>
  named(holders, holderPodName(resource.metadata.name, disk));

/** A holder that was evicted still has its long grace period to run. */
const isDismissed = ({ metadata }: Pod): boolean => (metadata.deletionGracePeriodSeconds ?? Infinity) <= 1;

const hasEnded = ({ status }: Pod): boolean => status?.phase === 'Failed' || status?.phase === 'Succeeded';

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
  return isFenced(node) || vmHasMoved || (isLeaving(facts) && isFree)
    ? { do: 'place', placement: undefined }
    : undefined;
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

const agentIsNotTold: Check = ({ resource }) => {
  const node = resource.status?.placement?.node;
  const value = node && labelValue(node);
  return resource.metadata.labels?.[LABELS.node] === value ? undefined : { do: 'labelNode', value };
};

const awaitsRelease: Check = (facts) => {
  const placement = facts.resource.status?.placement;
  if (!placement || !isLeaving(facts)) return undefined;
  return wait(
    'Releasing',
    `The copy leaves node ${placement.node} once the agent there has let go of it: its VM must be stopped, and the other copy current. If the node is off for good, delete it or taint it out-of-service.`,
    true,
  );
};

/** The disks whose holder and claims must stay: those that are wanted, and those that DRBD still has. */
function disksInUse({ resource }: Facts): string[] {
  if (isTerminating(resource)) return [];
  const placed = resource.status?.placement?.volumes ?? [];
  return [...resource.spec.volumes, ...placed].map(({ disk }) => disk);
}

/** Holders are made afresh for each placement, so that all of them are on one node. */
const hasStrayHolders: Check = (facts) => {
  const { resource, holders } = facts;
  const wanted = new Set(disksInUse(facts).map((disk) => holderPodName(resource.metadata.name, disk)));
  const placement = resource.status?.placement;
  const node = placement?.node ?? resource.spec.scheduling?.initialNode;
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
  return anyOf('remove', { pods: holders.filter((pod) => isStray(pod) && !isDismissed(pod)) });
};

function wantedFrontends({ resource, node }: Facts): ReturnType<typeof frontend>[] {
  const placement = resource.status?.placement;
  if (!placement) return [];
  const hostname = node?.metadata.labels?.['kubernetes.io/hostname'] ?? placement.node;
  return resource.spec.volumes.map((volume) => frontend(resource, volume, hostname));
}

const hasStrayVolumes: Check = (facts) => {
  const { resource, claims, frontendVolumes } = facts;
  // Between two placements the frontends stay, since the copy may come back to the same node.
  if (!resource.status?.placement && !isTerminating(resource)) return undefined;
  const frontends = wantedFrontends(facts);
  const metadataNames = disksInUse(facts).map((disk) => metadataClaimName(resource.metadata.name, disk));
  const isWanted = ({ metadata, spec }: PersistentVolumeClaim): boolean =>
    metadataNames.includes(metadata.name) ||
    frontends.some(({ claim }) => claim.metadata.name === metadata.name && claim.spec?.volumeName === spec?.volumeName);
  const isUsable = ({ metadata, status }: PersistentVolume): boolean =>
    status?.phase !== 'Released' && frontends.some(({ volume }) => volume.metadata.name === metadata.name);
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
  const { volumes, scheduling } = resource.spec;
  const node =
    resource.status?.placement?.node ??
    scheduling?.initialNode ??
    holders.find(({ spec }) => spec?.nodeName)?.spec?.nodeName;
  // The first holder picks the node, and the others follow it.
  const next = node ? volumes : volumes.slice(0, 1);
  return anyOf('create', {
    claims: volumes
      .map((volume) => metadataClaim(resource, volume))
      .filter(({ metadata }) => !named(claims, metadata.name)),
    pods: next.filter(({ disk }) => !holderOf(facts, disk)).map((volume) => holderPod(resource, volume, image, node)),
  });
};

type Held = Omit<Placement['volumes'][number], 'minor'> & { node: string };

function heldVolume(facts: Facts, { number, disk, backingClaim }: DrbdVolume): Held | undefined {
  const holder = holderOf(facts, disk);
  const boundTo = (claim: string): string | undefined => named(facts.claims, claim)?.spec?.volumeName;
  const backingVolume = boundTo(backingClaim);
  const metadataVolume = boundTo(metadataClaimName(facts.resource.metadata.name, disk));
  const node = holder?.spec?.nodeName;
  if (!node || holder.status?.phase !== 'Running' || isTerminating(holder)) return undefined;
  if (!backingVolume || !metadataVolume) return undefined;
  return { number, disk, holderUid: holder.metadata.uid, backingVolume, metadataVolume, node };
}

const placementIsOutdated: Check = (facts) => {
  const { resource } = facts;
  const current = resource.status?.placement;
  const held = resource.spec.volumes.flatMap((volume) => heldVolume(facts, volume) ?? []);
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
  const placement = { id: facts.newId, ...current, node, port, volumes: [...volumes.values()] };
  return jsonEqual(placement, current) ? undefined : { do: 'place', placement };
};

const frontendsAreOutdated: Check = (facts) => {
  const wanted = wantedFrontends(facts);
  const volumes = wanted.map(({ volume }) => [volume, named(facts.frontendVolumes, volume.metadata.name)] as const);
  const claims = wanted.map(({ claim }) => [claim, named(facts.claims, claim.metadata.name)] as const);
  const sizeOf = (volume: PersistentVolume | undefined): number | undefined =>
    parseQuantity(volume?.spec?.capacity?.storage);
  const lacksLabel = (claim: PersistentVolumeClaim, actual: PersistentVolumeClaim | undefined): boolean =>
    Object.entries(claim.metadata.labels ?? {}).some(([key, value]) => actual?.metadata.labels?.[key] !== value);
  const isBound = (volume: PersistentVolume | undefined): boolean => volume?.status?.phase === 'Bound';
  return (
    anyOf('create', {
      volumes: volumes.flatMap(([volume, actual]) => (actual ? [] : volume)),
      claims: claims.flatMap(([claim, actual]) => (actual ? [] : claim)),
    }) ??
    anyOf('update', {
      // A volume that shrank below its claim's request would never bind.
      volumes: volumes.flatMap(([volume, actual]) =>
        isBound(actual) && sizeOf(volume) !== sizeOf(actual) ? volume : [],
      ),
      claims: claims.flatMap(([claim, actual]) => (lacksLabel(claim, actual) ? claim : [])),
    })
  );
};

const claimIsPending: Check = (facts) => {
  const pending = unprovisioned(facts);
  return pending && wait(pending.reason, pending.message, pending.reason === 'Starting');
};

const holderIsPending: Check = (facts) => {
  const volume = facts.resource.spec.volumes.find((candidate) => !heldVolume(facts, candidate));
  if (!volume) return undefined;
  const pod = holderPodName(facts.resource.metadata.name, volume.disk);
  const refusal = holderOf(facts, volume.disk)?.status?.conditions?.find(({ status }) => status === 'False');
  return refusal?.message
    ? wait('Unschedulable', `Pod ${pod}, which holds disk ${volume.disk}, has no node: ${refusal.message}`)
    : wait(
        'Starting',
        `Pod ${pod} is attaching the volumes of disk ${volume.disk}. Its Events say how that goes.`,
        true,
      );
};

/**
 * A VM that the scheduler sent to the copy's old node as it left can never start there, and may keep the old claim. So
 * may the pod of a guest that has shut down.
 */
const hasMisplacedPods: Check = (facts) => {
  const { metadata, status } = facts.resource;
  const frontends = wantedFrontends(facts).map(({ claim }) => claim.metadata.name);
  const isElsewhere = ({ spec }: Pod): boolean => !!spec?.nodeName && spec.nodeName !== status?.placement?.node;
  const usesFrontend = (pod: Pod): boolean =>
    pod.metadata.namespace === metadata.namespace &&
    !!pod.spec?.volumes?.some(({ persistentVolumeClaim }) =>
      frontends.includes(persistentVolumeClaim?.claimName ?? ''),
    );
  const isReplacing = facts.claims.some((claim) => frontends.includes(claim.metadata.name) && isTerminating(claim));
  const isInTheWay = (pod: Pod): boolean => isElsewhere(pod) || (isReplacing && hasEnded(pod));
  const pods = facts.consumers.filter((pod) => isInTheWay(pod) && usesFrontend(pod) && !isTerminating(pod));
  return pods.length > 0 ? { do: 'endMisplaced', pods } : undefined;
};

const oldFrontendLingers: Check = (facts) => {
  const old = wantedFrontends(facts).find(({ claim }) => {
    const actual = named(facts.claims, claim.metadata.name);
    return actual && isTerminating(actual) && actual.spec?.volumeName !== claim.spec?.volumeName;
  })?.claim.metadata.name;
  if (!old) return undefined;
  return wait('Starting', `Claim ${old} still leads to the node that the copy has left, until no pod uses it.`, true);
};

const frontendIsPending: Check = (facts) => {
  const pending = wantedFrontends(facts).find(({ claim }) => {
    const actual = named(facts.claims, claim.metadata.name);
    return !actual || actual.status?.phase !== 'Bound' || isTerminating(actual);
  });
  return pending && wait('Starting', `Claim ${pending.claim.metadata.name} is not bound yet.`, true);
};

const CHECKS = [
  needsFinalizer,
  mayLeaveNode,
  isEvicted,
  agentIsNotTold,
  awaitsRelease,
  hasStrayHolders,
  hasStrayVolumes,
  isDeleted,
  hasLeftovers,
  hasMisclassedMetadata,
  lacksHolders,
  placementIsOutdated,
  frontendsAreOutdated,
  claimIsPending,
  holderIsPending,
  hasMisplacedPods,
  oldFrontendLingers,
  frontendIsPending,
];

export function nextStep(facts: Facts): Step {
  for (const check of CHECKS) {
    const step = check(facts);
    if (step) return step;
  }
  return { do: 'nothing' };
}
