import { timestamp, type Pod } from '@site-recovery/kube';

type PodStatus = NonNullable<Pod['status']>;
export type ContainerState = NonNullable<NonNullable<PodStatus['containerStatuses']>[number]['state']>;

export interface Observed {
  podIP: string;
  hostIP: string;
  startTime: string;
  /** Undefined until the container has started, or failed to. */
  state?: ContainerState;
  lastState?: ContainerState;
  ready: boolean;
  /** The container will not be started again. */
  over: boolean;
  restartCount: number;
}

export const isFinished = ({ status }: Pod): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';

export function withReadiness({ conditions = [] }: PodStatus, ready: boolean): PodStatus['conditions'] {
  const wanted = { PodScheduled: true, Initialized: true, ContainersReady: ready, Ready: ready };
  const own = Object.entries(wanted).map(([type, holds]) => {
    const status = holds ? 'True' : 'False';
    const same = conditions.find((condition) => condition.type === type && condition.status === status);
    return same ?? { type, status, lastTransitionTime: timestamp() };
  });
  return [...own, ...conditions.filter(({ type }) => !(type in wanted))];
}

function phaseOf({ over, state, lastState, restartCount }: Observed): string {
  if (over) return state?.terminated?.exitCode === 0 ? 'Succeeded' : 'Failed';
  return state?.waiting && !lastState && restartCount === 0 ? 'Pending' : 'Running';
}

export function podStatus({ spec, status = {} }: Pod, observed: Observed): PodStatus {
  const { podIP, hostIP, state, lastState = {}, ready, restartCount } = observed;
  const startTime = status.startTime ?? observed.startTime;
  const phase = phaseOf(observed);
  const initialized = { terminated: { exitCode: 0, reason: 'Completed', startedAt: startTime, finishedAt: startTime } };
  const named = ({
    name,
    image = '',
  }: {
    name: string;
    image?: string;
  }): { name: string; image: string; imageID: string } => ({
    name,
    image,
    imageID: '',
  });
  return {
    ...status,
    phase,
    podIP,
    hostIP,
    startTime,
    conditions: withReadiness(status, ready),
    initContainerStatuses: spec?.initContainers?.map((container) => ({
      ...named(container),
      ready: phase !== 'Pending',
      restartCount: 0,
      lastState: {},
      state: phase === 'Pending' ? state : initialized,
    })),
    containerStatuses: spec?.containers.map((container) => ({
      ...named(container),
      ready,
      restartCount,
      lastState,
      state,
    })),
  };
}
