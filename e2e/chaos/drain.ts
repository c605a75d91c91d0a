// What `kubectl drain` does, without its limit of five requests a second.
import { AWAY_FROM_VM, drbdResources, findCondition, LABELS, vmId } from '@site-recovery/api';
import { ignoreNotFound, nodes, objectPath, pause, pods, type Pod } from '@site-recovery/kube';
import { virtualMachineInstances } from '@site-recovery/kubevirt';
import { inFlight, waitFor, type Cluster } from '../harness/standalone.ts';
import { NAMESPACE } from './plan.ts';

async function whileCordoned(site: Cluster, name: string, work: () => Promise<unknown>): Promise<void> {
  const set = (unschedulable: boolean): Promise<unknown> =>
    waitFor(`${name} to be patched`, () => site.patch(nodes, { name }, { spec: { unschedulable } }));
  await set(true);
  await work().finally(() => set(false));
}

const podsOn = (site: Cluster, node: string): Promise<Pod[]> =>
  site.list(pods, { namespace: NAMESPACE, fieldSelector: { 'spec.nodeName': node } });

function evict(site: Cluster, tenants: readonly Pod[]): Promise<void> {
  return inFlight(8, tenants, ({ metadata: { namespace, name } }) => {
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name } };
    return site.request('POST', `${objectPath(pods, { namespace, name })}/eviction`, { body }).catch(ignoreNotFound);
  });
}

/** Uncordons the node after a while, whether or not it is empty. */
export function abandonedDrain(site: Cluster, node: string, forMs: number): Promise<void> {
  return whileCordoned(site, node, async () => {
    await evict(site, await podsOn(site, node));
    await pause(forMs);
  });
}

const vmOf = ({ metadata }: Pod): string | undefined => metadata.labels?.[LABELS.protected];

/** A VM that came back to its node before its copy had left keeps the evicted holder there, until it is drained again. */
export async function finishDrains(site: Cluster): Promise<void> {
  for (const { metadata } of await site.list(nodes)) {
    const stragglers = async (): Promise<Pod[]> => {
      const tenants = await podsOn(site, metadata.name);
      const leaving = new Set(tenants.filter((pod) => pod.metadata.deletionTimestamp).map(vmOf));
      // A VM that its copy cannot follow has to be moved back, as its status says, or restarted.
      const stranded = (await site.list(drbdResources)).filter(
        (each) => findCondition(each, AWAY_FROM_VM)?.reason === 'CannotFollow',
      );
      for (const resource of stranded.filter((each) => leaving.has(vmId(each.metadata))))
        await site.delete(virtualMachineInstances, resource.metadata);
      return tenants.filter((pod) => vmOf(pod) && leaving.has(vmOf(pod)));
    };
    // A holder that is merely being dismissed has a second's grace.
    if (!(await stragglers()).some((pod) => (pod.metadata.deletionGracePeriodSeconds ?? 0) > 60)) continue;
    const evictTheRest = async (): Promise<string[]> => {
      const left = await stragglers();
      await evict(
        site,
        left.filter((pod) => !pod.metadata.deletionTimestamp),
      );
      return left.map((pod) => pod.metadata.name);
    };
    await whileCordoned(site, metadata.name, () =>
      waitFor(`${metadata.name} to drain`, evictTheRest, {
        until: ({ length }) => length === 0,
        intervalMs: 500,
      }),
    );
  }
}
