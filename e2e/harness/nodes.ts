import { nodes } from '@site-recovery/kube';
import { PATIENCE_MS } from '../lab/wait-for.ts';
import type { Cluster } from './cluster.ts';

const OUT_OF_SERVICE = 'node.kubernetes.io/out-of-service';

export async function cordon(site: Cluster, name: string, unschedulable = true): Promise<void> {
  await site.patch(nodes, { name }, { spec: { unschedulable } });
}

async function mustRun(site: Cluster, ...args: string[]): Promise<void> {
  const { exitCode, stderr } = await site.kubectl(args);
  if (exitCode !== 0) throw new Error(stderr);
}

/** It leaves the node cordoned. */
export const drain = (site: Cluster, node: string): Promise<void> =>
  mustRun(site, 'drain', node, '--ignore-daemonsets', '--delete-emptydir-data', `--timeout=${PATIENCE_MS}ms`);

export const fence = (site: Cluster, node: string, isFenced = true): Promise<void> =>
  mustRun(site, 'taint', 'node', node, isFenced ? `${OUT_OF_SERVICE}=nodeshutdown:NoExecute` : `${OUT_OF_SERVICE}-`);
