// Keeps the claims that the VM opens.
import { currentReplica, parseQuantity, type DrbdResource, type DrbdVolume } from '@site-recovery/api';
import { SIZE_TOLERANCE_BYTES } from '@site-recovery/arbitration';
import type { PersistentVolume, PersistentVolumeClaim, Pod } from '@site-recovery/kube';
import { hasEnded, isTerminating, launchersOf, named, usesFrontend, type Facts } from './facts.ts';
import { anyOf, wait, type Check } from './step.ts';
import { frontend, type Frontend } from './volumes.ts';

export function wantedFrontends({ resource, node }: Facts): Frontend[] {
  const placement = resource.status?.placement;
  if (!placement) return [];
  const hostname = node?.metadata.labels?.['kubernetes.io/hostname'] ?? placement.node;
  return resource.spec.volumes.map((volume) => frontend(resource, volume, hostname));
}

export const awaitsConversion = ({ spec, status }: DrbdResource): boolean =>
  spec.mobility !== undefined && spec.mobility !== status?.mobility && spec.volumes.some(({ attach }) => attach);

/** A claim's access modes cannot change, nor a volume's node, so both are made anew while nothing uses them. */
export const mobilityIsOutdated: Check = (facts) => {
  const { resource, hasInstance } = facts;
  const { mobility } = resource.spec;
  if (!mobility || !resource.status?.placement || mobility === resource.status.mobility) return undefined;
  if (!awaitsConversion(resource)) return { do: 'note', status: { mobility } };
  return hasInstance || launchersOf(facts).length > 0
    ? undefined
    : { do: 'note', status: { mobility, converting: true } };
};

/** Until the agent has taken it up, the link still leads straight to DRBD. */
export const isConverted: Check = ({ resource }) => {
  const { role, tenure } = currentReplica(resource) ?? {};
  if (!resource.status?.converting) return undefined;
  if (role === 'Primary' && !tenure) return wait('Starting', "The agent has yet to make the VM's new devices.", true);
  return { do: 'note', status: { converting: undefined } };
};

/** KubeVirt measures a disk once, when its claim says that it has grown. */
function hasReachedVm(resource: DrbdResource, { number, sizeBytes = 0, attach }: DrbdVolume): boolean {
  const { visits = [], visitReports } = resource.status ?? {};
  const reports = [
    currentReplica(resource),
    ...visits.filter(({ ended }) => !ended).map(({ id }) => visitReports?.[id]),
  ];
  const sizeIn = (report: (typeof reports)[number]): number =>
    report?.volumes.find((volume) => volume.number === number)?.sizeBytes ?? 0;
  return !attach || reports.every((report) => sizeBytes - sizeIn(report) < SIZE_TOLERANCE_BYTES);
}

export const frontendsAreOutdated: Check = (facts) => {
  const { resource } = facts;
  const wanted = wantedFrontends(facts);
  const volumes = wanted.map(({ volume }) => [volume, named(facts.frontendVolumes, volume.metadata.name)] as const);
  const claims = wanted.map(({ claim }) => [claim, named(facts.claims, claim.metadata.name)] as const);
  const sizeOf = (volume: PersistentVolume | undefined): number | undefined =>
    parseQuantity(volume?.spec?.capacity?.storage);
  const lacksLabel = (claim: PersistentVolumeClaim, actual: PersistentVolumeClaim | undefined): boolean =>
    Object.entries(claim.metadata.labels ?? {}).some(([key, value]) => actual?.metadata.labels?.[key] !== value);
  const isBound = (volume: PersistentVolume | undefined): boolean => volume?.status?.phase === 'Bound';
  const isDue = resource.spec.volumes.map((volume) => hasReachedVm(resource, volume));
  return (
    anyOf('create', {
      volumes: volumes.flatMap(([volume, actual]) => (actual ? [] : volume)),
      claims: claims.flatMap(([claim, actual]) => (actual ? [] : claim)),
    }) ??
    anyOf('update', {
      // A volume that shrank below its claim's request would never bind.
      volumes: volumes.flatMap(([volume, actual], index) =>
        isBound(actual) && sizeOf(volume) !== sizeOf(actual) && isDue[index] ? volume : [],
      ),
      claims: claims.flatMap(([claim, actual]) => (lacksLabel(claim, actual) ? claim : [])),
    })
  );
};

export const growthIsUnannounced: Check = ({ claims, frontendVolumes }) => {
  for (const claim of claims.filter(({ status }) => status?.phase === 'Bound')) {
    const storage = named(frontendVolumes, claim.spec?.volumeName ?? '')?.spec?.capacity?.storage;
    const hasGrown = (parseQuantity(storage) ?? 0) > (parseQuantity(claim.status?.capacity?.storage) ?? Infinity);
    if (storage && hasGrown) return { do: 'announceGrowth', claim, storage };
  }
  return undefined;
};

/**
 * A VM that the scheduler sent to the copy's old node as it left can never start there, and may keep the old claim. So
 * may the pod of a guest that has shut down.
 */
export const hasMisplacedPods: Check = (facts) => {
  const { resource } = facts;
  const { placement, mobility } = resource.status ?? {};
  const frontends = wantedFrontends(facts).map(({ claim }) => claim.metadata.name);
  const isElsewhere = ({ spec }: Pod): boolean => !mobility && !!spec?.nodeName && spec.nodeName !== placement?.node;
  const isReplacing = facts.claims.some((claim) => frontends.includes(claim.metadata.name) && isTerminating(claim));
  const isInTheWay = (pod: Pod): boolean => isElsewhere(pod) || (isReplacing && hasEnded(pod));
  const pods = facts.consumers.filter((pod) => isInTheWay(pod) && usesFrontend(resource, pod) && !isTerminating(pod));
  return placement && pods.length > 0 ? { do: 'endMisplaced', pods } : undefined;
};

export const oldFrontendLingers: Check = (facts) => {
  const old = wantedFrontends(facts).find(({ claim }) => {
    const actual = named(facts.claims, claim.metadata.name);
    return actual && isTerminating(actual) && actual.spec?.volumeName !== claim.spec?.volumeName;
  })?.claim.metadata.name;
  return old ? wait('Starting', `Claim ${old} is made anew once no pod uses it.`, true) : undefined;
};

export const frontendIsPending: Check = (facts) => {
  const pending = wantedFrontends(facts).find(({ claim }) => {
    const actual = named(facts.claims, claim.metadata.name);
    return !actual || actual.status?.phase !== 'Bound' || isTerminating(actual);
  });
  return pending && wait('Starting', `Claim ${pending.claim.metadata.name} is not bound yet.`, true);
};
