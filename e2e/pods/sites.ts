import { readFileSync } from 'node:fs';
import { kubeConfigFromFile } from '@site-recovery/kube';
import { parse, stringify } from 'yaml';
import { writePrivateFile } from '../lab/control-plane/credentials.ts';
import type { Layout } from '../lab/layout.ts';
import { Route } from '../lab/network/route.ts';
import type { SiteName } from '../lab/options.ts';
import { NODE_IP } from './node/addresses.ts';

/** A lab's site listens on loopback, where a pod cannot go. This gives `real` a kubeconfig that works from pods. */
export async function routeToSite(real: Layout, lab: Layout, site: SiteName): Promise<void> {
  const { port } = new URL(kubeConfigFromFile(lab.kubeconfig(site)).getCurrentCluster()?.server ?? '');
  const server = `https://${NODE_IP}:${await new Route(Number(port)).listen(NODE_IP)}`;
  const kubeconfig = parse(readFileSync(lab.kubeconfig(site), 'utf8')) as { clusters: { cluster: object }[] };
  for (const { cluster } of kubeconfig.clusters) Object.assign(cluster, { server, 'tls-server-name': 'localhost' });
  writePrivateFile(real.routedKubeconfig(site), stringify(kubeconfig));
}
