import { failoverRequests, protectionGroups, protectionRequests, testFailovers } from '@site-recovery/api';
import { keyOf, nodes, objectPath, pause, pods } from '@site-recovery/kube';
import {
  failoverRequestFor,
  inFlight,
  inZone,
  protectionRequestFor,
  requestOf,
  testFailoverFor,
  waitFor,
  type Cluster,
  type RunningLab,
} from '../harness/standalone.ts';
import { NAMESPACE, SITES, type Action } from './plan.ts';

const setCordon = (site: Cluster, name: string, unschedulable: boolean): Promise<unknown> =>
  waitFor(`${name} to be patched`, () => site.patch(nodes, { name }, { spec: { unschedulable } }), {
    timeoutMs: 60_000,
  });

/** As `kubectl drain` given up on after a while, without its limit of five requests a second. */
async function drain(site: Cluster, node: string, forMs: number): Promise<void> {
  await setCordon(site, node, true);
  try {
    const tenants = await site.list(pods, { namespace: NAMESPACE, fieldSelector: { 'spec.nodeName': node } });
    await inFlight(8, tenants, ({ metadata: { namespace, name } }) => {
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { namespace, name } };
      return site.request('POST', `${objectPath(pods, { namespace, name })}/eviction`, { body }).catch(String);
    });
    await pause(forMs);
  } finally {
    await setCordon(site, node, false);
  }
}

/** Resolves once any fault that it brought about is healed. It rejects if the clusters refuse it. */
export async function perform(lab: RunningLab, action: Action): Promise<unknown> {
  const { manager } = lab;
  switch (action.kind) {
    case 'protect or unprotect':
      return (
        (await manager.delete(protectionRequests, requestOf(action.vm))) ||
        manager.create(protectionRequests, protectionRequestFor(action.vm))
      );
    case 'fail over': {
      const group = await manager.get(protectionGroups, inZone(action.group));
      const target = group?.status?.activeCluster === 'cluster2' ? 'cluster1' : 'cluster2';
      return manager.create(failoverRequests, failoverRequestFor(action.group, target, { mode: action.mode }));
    }
    case 'drill':
      return manager.create(testFailovers, testFailoverFor(action.group));
    case 'drain':
      return drain(lab.cluster(action.site), action.node, action.forMs);
    case 'crash':
      return Promise.any(SITES.map((site) => lab.crashVm(site, keyOf(action.vm))));
    case 'kill':
      return lab.kill(action.program, { cluster: action.cluster });
    case 'restart API server':
      return lab.restartApiServer(action.cluster);
    case 'cut':
      await lab.cut(action.target);
      await pause(action.forMs);
      return lab.heal(action.target);
  }
}
