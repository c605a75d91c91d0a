// Brings a copy to the node that its VM has gone to.
import { currentReplica, holderPodName, type Problem } from '@site-recovery/api';
import { matchesNodeSelectorTerms, type PersistentVolume, type Pod } from '@site-recovery/kube';
import { holderOf, isArriving, isDismissed, isFenced, isTerminating, launchersOf, named, type Facts } from './facts.ts';
import { holderPod } from './holder.ts';
import { anyOf, type Check } from './step.ts';

/** `live` attaches the volumes to both nodes, so the VM hardly waits. `cold` is for a VM that has yet to open them. */
type Way = { node: string } & ({ by: 'live' | 'cold' } | { by: 'nothing'; cause: string; isTied?: true });

const isShared = ({ spec }: PersistentVolume): boolean => spec?.accessModes?.includes('ReadWriteMany') ?? false;

/** The one node that the VM is on. */
export function nodeOfVm(facts: Pick<Facts, 'resource' | 'consumers' | 'nodeNamed'>): string | undefined {
  const { status, spec } = facts.resource;
  const [launcher, other] = launchersOf(facts).filter((pod) => !isFenced(facts.nodeNamed(pod.spec?.nodeName ?? '')));
  const isStaying = launcher && !other && !isArriving(launcher) && !isTerminating(launcher);
  return status?.mobility && spec.record?.active === spec.site && isStaying ? launcher.spec?.nodeName : undefined;
}

export function isAwayFromVm(facts: Pick<Facts, 'resource' | 'consumers' | 'nodeNamed'>): boolean {
  const node = nodeOfVm(facts);
  return node !== undefined && node !== facts.resource.status?.placement?.node;
}

/** Ours, and on a class that can attach them to two nodes, but made for one by an earlier release. */
function shareable({ resource, heldVolumes }: Facts): PersistentVolume[] {
  const placed = resource.status?.placement?.volumes ?? [];
  const names = resource.spec.volumes.flatMap(({ number, sharedMetadata, persistentState }) => {
    const volume = sharedMetadata ? placed.find((each) => each.number === number) : undefined;
    return volume ? [volume.metadataVolume, ...(persistentState ? [volume.backingVolume] : [])] : [];
  });
  return heldVolumes.filter((volume) => names.includes(volume.metadata.name) && !isShared(volume));
}

export function wayToVm(facts: Facts): Way | undefined {
  const { resource, heldVolumes } = facts;
  const name = isAwayFromVm(facts) ? nodeOfVm(facts) : undefined;
  const node = name && facts.nodeNamed(name);
  if (!node) return undefined;
  const refusal = (cause: string, isTied?: true): Way => ({ node: name, by: 'nothing', cause, isTied });
  const claimOf = ({ spec }: PersistentVolume): string | undefined => spec?.claimRef?.name;
  const distant = heldVolumes.find(({ spec }) => {
    const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms;
    return terms && !matchesNodeSelectorTerms(node, terms);
  });
  if (distant) return refusal(`the volume of claim ${claimOf(distant)} cannot be attached there`, true);
  if (node.spec?.unschedulable) return refusal('that node is cordoned');
  if (!facts.fitness.get(name)) return refusal('the agent on that node is not ready');
  const single = heldVolumes.find((volume) => !isShared(volume) && !shareable(facts).includes(volume));
  if (!single) return { node: name, by: 'live' };
  if (!resource.status?.visits) return { node: name, by: 'cold' };
  return refusal(`claim ${claimOf(single)} is not ReadWriteMany, so moving it would hold up the VM's I/O for too long`);
}

/** The names of the holders that the copy is about to move to. */
export function incomingHolderNames(facts: Facts): string[] {
  const { metadata, spec, status } = facts.resource;
  const isWanted = status?.placement && (status.placement.successor ?? wayToVm(facts)?.by === 'live');
  return isWanted
    ? spec.volumes.map(({ disk }) => holderPodName(metadata.name, disk, !status.placement?.alternateHolders))
    : [];
}

const isHolding = (pod: Pod | undefined, node: string): boolean =>
  pod?.spec?.nodeName === node && pod.status?.phase === 'Running' && !isTerminating(pod);

/** The old node may let go at any moment once a successor is named, so only what rules that node out withdraws it. */
function standingSuccessor(facts: Facts): string | undefined {
  const { resource, fitness } = facts;
  const { placement, visits } = resource.status ?? {};
  const node = placement?.successor;
  if (!node || isFenced(facts.nodeNamed(node))) return undefined;
  const isAwaited = fitness.get(node) && visits?.some((visit) => visit.node === node && !visit.ended);
  return isAwaited || currentReplica(resource)?.role !== 'Primary' ? node : undefined;
}

/** The agent lets a VM wait only for a move to the successor, so that is named for no longer than it is ready. */
export const followsVm: Check = (facts) => {
  const { resource, holders, image } = facts;
  const placement = resource.status?.placement;
  if (!placement || isTerminating(resource)) return undefined;
  const way = wayToVm(facts);
  const isAlternate = !placement.alternateHolders;
  const incoming = resource.spec.volumes.map(({ disk }) => holderOf(facts, disk, isAlternate));
  const standing = standingSuccessor(facts);
  const isReady = standing && incoming.every((pod) => isHolding(pod, standing));
  const node = isReady ? standing : way?.by === 'live' ? way.node : undefined;
  const successor = node && incoming.every((pod) => isHolding(pod, node)) ? node : undefined;
  const releaseRequested = placement.releaseRequested ?? (!!successor || way?.by === 'cold' || undefined);
  if (successor !== placement.successor || releaseRequested !== placement.releaseRequested)
    return { do: 'place', placement: { ...placement, successor, releaseRequested } };

  const isStray = (pod: Pod): boolean => !node || (pod.spec?.nodeName ?? node) !== node || isTerminating(pod);
  const strays = incoming.flatMap((pod) => (pod && isStray(pod) && !isDismissed(pod) ? pod : []));
  if (strays.length > 0 || !node) return anyOf('remove', { pods: strays });
  if (shareable(facts).length > 0) return { do: 'share', volumes: shareable(facts) };
  const pods = resource.spec.volumes.map((volume) => holderPod(resource, volume, image, node, isAlternate));
  return anyOf('create', { pods: pods.filter(({ metadata }) => !named(holders, metadata.name)) });
};

/** A drain would wait for ever for a VM on another node. One that cannot migrate is restarted, as a drain always does. */
export const holdsUpDrain: Check = (facts) => {
  const { placement, mobility, visits } = facts.resource.status ?? {};
  const isStuck = placement?.releaseRequested && mobility === 'AnyNode' && visits && wayToVm(facts)?.by === 'nothing';
  return isStuck ? { do: 'evict', pods: launchersOf(facts) } : undefined;
};

/** Undefined while the VM and its copy are on one node, or the VM is migrating. */
export function distanceFromVm(facts: Facts): Problem | undefined {
  const { placement, visits, visitReports } = facts.resource.status ?? {};
  const troubled = visits?.find(({ id }) => visitReports?.[id]?.problem);
  if (troubled)
    return { reason: 'VisitFailed', message: `On node ${troubled.node}: ${visitReports?.[troubled.id]?.problem}` };
  const way = wayToVm(facts);
  if (!way || !placement) return undefined;
  const apart = `The VM is on node ${way.node}, and its copy on node ${placement.node}`;
  if (way.by !== 'nothing') {
    const message = `${apart}. The copy is following it. If that lasts, see the Events of its holder pods on ${way.node}, and whether the manager is up.`;
    return { reason: 'Following', message };
  }
  const remedy = way.isTied
    ? `To drain ${placement.node}, stop the VM or fail it over: it cannot run here until that node is back and uncordoned.`
    : `Restart the VM, or migrate it back once ${placement.node} is uncordoned.`;
  const message = `${apart}, which must stay up and cannot be drained. The copy cannot follow: ${way.cause}. ${remedy}`;
  return { reason: 'CannotFollow', message };
}
