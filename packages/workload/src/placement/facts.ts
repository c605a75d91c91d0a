import { ANNOTATIONS, frontendClaimName, holderPodName, type DrbdResource, type Placement } from '@site-recovery/api';
import type { Node, PersistentVolume, PersistentVolumeClaim, Pod, Stored } from '@site-recovery/kube';
import { ARRIVED_ANNOTATION, MIGRATION_LABEL } from '@site-recovery/kubevirt';
import type { NodeFitness } from '../agents.ts';
import type { PortRange } from './allocate.ts';

/** What is known when one DRBDResource is placed. */
export interface Facts {
  resource: Stored<DrbdResource>;
  /** The pods, claims and frontend volumes that carry the VM's label. Some may be an earlier resource's. */
  holders: Stored<Pod>[];
  /** The pods that are not holders, such as the VM's own. */
  consumers: Stored<Pod>[];
  claims: Stored<PersistentVolumeClaim>[];
  frontendVolumes: Stored<PersistentVolume>[];
  /** The backing and metadata volumes. They are read only while the VM is on another node than the copy. */
  heldVolumes: Stored<PersistentVolume>[];
  /** Whether a VMI is there that has not finished. It is asked only while the frontends are to be made anew. */
  hasInstance: boolean;
  /** The node of the placement, unless it has been deleted. */
  node: Node | undefined;
  nodeNamed(name: string): Node | undefined;
  fitness: NodeFitness;
  placementsOn(node: string): Placement[];
  /** Names the placement, should a new one be made. */
  newId: string;
  /** In milliseconds since the epoch. */
  now: number;
  image: string;
  ports: PortRange;
}

const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';

/** An administrator has vouched that the node is off. Silence alone proves nothing. */
export const isFenced = (node: Node | undefined): boolean =>
  node === undefined || (node.spec?.taints?.some(({ key }) => key === OUT_OF_SERVICE) ?? false);

/** What placement reads of a pod. */
export const trimPod = <P extends Pod>({ spec, status, metadata, ...pod }: P): P =>
  ({
    ...pod,
    metadata: {
      ...metadata,
      annotations: Object.fromEntries(
        [ANNOTATIONS.schedulingDigest, ARRIVED_ANNOTATION].map((key) => [key, metadata.annotations?.[key]]),
      ),
    },
    spec: {
      nodeName: spec?.nodeName,
      containers: [],
      volumes: spec?.volumes?.filter(({ persistentVolumeClaim }) => persistentVolumeClaim),
    },
    status: {
      phase: status?.phase,
      conditions: status?.conditions?.filter(({ type }) => type === 'PodScheduled'),
    },
  }) as unknown as P;

export const named = <T extends { metadata: { name: string } }>(objects: T[], name: string): T | undefined =>
  objects.find(({ metadata }) => metadata.name === name);

export const isTerminating = ({ metadata }: { metadata: { deletionTimestamp?: string } }): boolean =>
  metadata.deletionTimestamp !== undefined;

export const hasEnded = ({ status }: Pod): boolean => status?.phase === 'Failed' || status?.phase === 'Succeeded';

export const holderOf = (
  { resource, holders }: Facts,
  disk: string,
  isAlternate = !!resource.status?.placement?.alternateHolders,
): Stored<Pod> | undefined => named(holders, holderPodName(resource.metadata.name, disk, isAlternate));

export function usesFrontend({ metadata, spec }: DrbdResource, pod: Pod): boolean {
  const frontends = spec.volumes.map(({ disk }) => frontendClaimName(metadata.name, disk));
  return (
    pod.metadata.namespace === metadata.namespace &&
    !!pod.spec?.volumes?.some(({ persistentVolumeClaim }) => frontends.includes(persistentVolumeClaim?.claimName ?? ''))
  );
}

/** The VM's pods that have a node and have not finished, oldest first. A pod keeps its visit while its disks change. */
export const launchersOf = ({ resource, consumers }: Pick<Facts, 'resource' | 'consumers'>): Stored<Pod>[] =>
  consumers
    .filter((pod) => pod.spec?.nodeName && !hasEnded(pod))
    .filter((pod) => usesFrontend(resource, pod) || resource.status?.visits?.some(({ id }) => id === pod.metadata.uid))
    .sort(
      (a, b) =>
        Number(isArriving(a)) - Number(isArriving(b)) ||
        a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp),
    );

export const isArriving = (pod: Pod): boolean =>
  isMigrationTarget(pod) && !pod.metadata.annotations?.[ARRIVED_ANNOTATION];

const isMigrationTarget = ({ metadata }: Pod): boolean => metadata.labels?.[MIGRATION_LABEL] !== undefined;

/** A holder that was evicted still has its long grace period to run. */
export const isDismissed = ({ metadata }: Pod): boolean => (metadata.deletionGracePeriodSeconds ?? Infinity) <= 1;
