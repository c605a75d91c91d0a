// What can happen next where VMs migrate. The moves of a site with one node that need no change are taken over.
import { CHANGES, FAULTS, REPAIRS, REQUESTS, WORK, type Move, type Repertoire } from '../moves.ts';
import type { Random } from '../random.ts';
import { volumeNumbered } from '../site.ts';
import type { World } from '../world.ts';
import type { Nodes } from './nodes.ts';

type NodeMove = (nodes: Nodes, random: Random, world: World) => void;

const onNodes =
  (move: NodeMove): Move =>
  (world, { nodes }, random) =>
    nodes && move(nodes, random, world);

const some = (moves: Record<string, Move>, ...names: string[]): Record<string, Move> =>
  Object.fromEntries(names.map((name) => [name, moves[name] as Move]));

/** After one of these the VM may be restarted. After any other it must run on. */
const stopping = (moves: Record<string, Move>): Record<string, Move> =>
  Object.fromEntries(
    Object.entries(moves).map(([name, move]): [string, Move] => [
      name,
      (world, ...rest): void => {
        for (const { nodes } of world.both) if (nodes) nodes.launchers.mustKeepRunning = false;
        move(world, ...rest);
      },
    ]),
  );

/** Its pods may run on, if the administrator was wrong. Being wrong about a copy's node is among the limits. */
const fenceOtherNode: NodeMove = ({ withoutCopy, site }) => {
  if (!site.latest.placement.releaseRequested) withoutCopy.isFenced = true;
};

/** KubeVirt has given the stopped VM another claim, so its one disk leaves DRBD, and that claim joins. */
const restore: NodeMove = (_nodes, _random, { both, protection, writes }) => {
  const isAtRest = both.every(({ latest, report }) => latest.spec.volumes.length === 1 && report?.inSync);
  if (isAtRest && protection.removed === undefined) protection.removed = writes.removedVolume = 0;
};

const addRestoredDisk: NodeMove = ({ site }, _random, { both, manager, protection }) => {
  const isEmpty = both.every(
    ({ latest, report, reachable }) => reachable && latest.spec.volumes.length === 0 && report?.volumes.length === 0,
  );
  if (isEmpty && protection.removed === 0 && manager.protectionView().stored?.active === site.id)
    manager.edit(site, [volumeNumbered(1, true)]);
};

export const MIGRATING: Repertoire = {
  work: {
    ...WORK,
    visitor: [4, onNodes((nodes, random) => nodes.runVisitor(random.pick([1, 1, 20])))],
    visitorCache: [3, onNodes((nodes) => nodes.refreshVisitorCache())],
    visits: [3, onNodes((nodes) => nodes.runControlPlane())],
    schedule: [1, onNodes((nodes, random) => nodes.schedule(random.pick(nodes.all)))],
    migrate: [1, onNodes((nodes) => nodes.beginMigration())],
    switchOver: [1, onNodes(({ launchers }) => launchers.switchOver())],
  },
  faults: {
    ...some(FAULTS, 'cutLink', 'cutSiteFromManager', 'isolateSite', 'killAgent', 'failCommand', 'restartManager'),
    cancelMigration: onNodes(({ launchers }) => {
      for (const pod of launchers.known) if (pod.arriving && pod.run === undefined) pod.isKilled = true;
    }),
    ...stopping({
      ...some(FAULTS, 'crashVm', 'loseAgentMemory', 'failDisk'),
      powerOffCopysNode: onNodes((nodes) => nodes.powerOff(nodes.withCopy)),
      powerOffOtherNode: onNodes((nodes) => nodes.powerOff(nodes.withoutCopy)),
      fenceOtherNode: onNodes(fenceOtherNode),
    }),
  },
  requests: stopping(some(REQUESTS, 'plannedFailover', 'cancelFailover', 'unplannedFailover')),
  changes: { ...some(CHANGES, 'grow'), ...stopping({ ...some(CHANGES, 'drain'), restore: onNodes(restore) }) },
  repairs: {
    ...REPAIRS,
    powerOnOtherNode: onNodes(({ withoutCopy }) => (withoutCopy.powered = true)),
    // Kubelet ends the pods that Kubernetes has forgotten.
    unfence: onNodes(({ withoutCopy, launchers }) => {
      withoutCopy.isFenced = false;
      for (const pod of launchers.pods) pod.isKilled ||= pod.isForgotten;
    }),
    addRestoredDisk: onNodes(addRestoredDisk),
  },
};
