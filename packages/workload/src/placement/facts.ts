import { ANNOTATIONS, type DrbdResource, type Placement } from '@site-recovery/api';
import type { Node, PersistentVolume, PersistentVolumeClaim, Pod, Stored } from '@site-recovery/kube';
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
  /** The node of the placement, unless it has been deleted. */
  node: Node | undefined;
  nodeNamed(name: string): Node | undefined;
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
      annotations: { [ANNOTATIONS.schedulingDigest]: metadata.annotations?.[ANNOTATIONS.schedulingDigest] },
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
