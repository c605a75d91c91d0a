import type { DrbdResource, Placement, Problem } from '@site-recovery/api';
import type { PersistentVolume, PersistentVolumeClaim, Pod } from '@site-recovery/kube';
import type { Facts } from './facts.ts';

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
  | {
      do: 'note';
      status: Pick<NonNullable<DrbdResource['status']>, 'mobility' | 'converting' | 'visits' | 'visitReports'>;
    }
  | { do: 'label'; labels: Record<string, string | undefined> }
  | { do: 'share'; volumes: PersistentVolume[] }
  | { do: 'announceGrowth'; claim: PersistentVolumeClaim; storage: string }
  | { do: 'endMisplaced' | 'evict'; pods: Pod[] }
  | { do: 'wait'; problem: Problem; isRoutine?: boolean };

export type Check = (facts: Facts) => Step | undefined;

export const wait = (reason: string, message: string, isRoutine = false): Step => ({
  do: 'wait',
  problem: { reason, message },
  isRoutine,
});

export const anyOf = (action: 'create' | 'update' | 'remove', objects: Objects): Step | undefined =>
  [objects.pods, objects.claims, objects.volumes].some((list) => list?.length) ? { do: action, objects } : undefined;
