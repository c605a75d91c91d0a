// Lets the VM's pods at its disks, on whichever nodes they are.
import { nextVisits } from '@site-recovery/arbitration';
import { jsonEqual } from '@site-recovery/kube';
import { isArriving, isFenced, isTerminating, launchersOf } from './facts.ts';
import { wayToVm } from './following.ts';
import { anyOf, type Check } from './step.ts';

export const visitsAreOutdated: Check = (facts) => {
  const { mobility, placement, replica, visits, visitReports } = facts.resource.status ?? {};
  if (!mobility) return undefined;
  const launchers = launchersOf(facts).map((pod) => ({
    id: pod.metadata.uid,
    node: pod.spec?.nodeName ?? '',
    arriving: isArriving(pod),
  }));
  const way = wayToVm(facts);
  const wanted = nextVisits({
    ...{
      mobility,
      visits,
      launchers,
      visitReports: visitReports ?? {},
      copyNode: placement?.node,
      tenure: replica?.tenure,
    },
    copyMovesFirst: way?.by === 'cold' || (!!way && !visits && !!placement?.releaseRequested),
    isFenced: (node) => isFenced(facts.nodeNamed(node)),
  });
  const kept = Object.entries(visitReports ?? {}).filter(([id]) => wanted?.some((visit) => visit.id === id));
  const status = { visits: wanted, visitReports: kept.length > 0 ? Object.fromEntries(kept) : undefined };
  return jsonEqual(status, { visits, visitReports }) ? undefined : { do: 'note', status };
};

/** Its disks fail all I/O, so only a new pod gets the VM going again. */
export const hasShutOutPods: Check = (facts) => {
  const ended = facts.resource.status?.visits?.filter(({ ended }) => ended).map(({ id }) => id) ?? [];
  const pods = launchersOf(facts).filter((pod) => ended.includes(pod.metadata.uid));
  const isLeftToUs = (pod: (typeof pods)[number]): boolean =>
    !isTerminating(pod) ||
    (isFenced(facts.nodeNamed(pod.spec?.nodeName ?? '')) && pod.metadata.deletionGracePeriodSeconds !== 0);
  return anyOf('remove', { pods: pods.filter(isLeftToUs) });
};
