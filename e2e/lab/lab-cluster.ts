import { join } from 'node:path';
import { customResourceDefinitions, KubeClient, kubeConfigFromFile, type Logger } from '@site-recovery/kube';
import { ClusterView } from './cluster-view.ts';
import { ControlPlane, type ControlPlaneSettings } from './control-plane/control-plane.ts';
import { writeKubeconfig } from './control-plane/credentials.ts';
import { installOf, isCrd } from './install.ts';
import { VIRTUALIZATION } from './kubevirt/install.ts';
import { KubeVirt } from './kubevirt/kubevirt.ts';
import type { Layout } from './layout.ts';
import type { Machine, Machines } from './machines/machines.ts';
import { applyAll } from './manifest.ts';
import { startEgressProxy, type EgressProxy, type Endpoint } from './network/egress-proxy.ts';
import { LOCALHOST } from './network/loopback.ts';
import { Route } from './network/route.ts';
import { KUBELET_PORT, registerNode } from './nodes.ts';
import type { ClusterName, LabOptions } from './options.ts';
import { Kubelet } from './pods/kubelet.ts';
import { serveLogs } from './pods/log-server.ts';
import type { PodSwitches } from './pods/pod-run.ts';
import { Scheduler } from './pods/scheduler.ts';
import { Attachments } from './storage/attachments.ts';
import { GROUP_SNAPSHOT_CRDS, GroupSnapshotter } from './storage/group-snapshotter.ts';
import { Provisioner, STORAGE_CLASSES } from './storage/provisioner.ts';
import { DEFAULT_SNAPSHOT_CLASS, Snapshotter } from './storage/snapshotter.ts';
import { thirdPartyCrds } from './third-party-crds.ts';
import { waitFor } from './wait-for.ts';

/** What all the clusters of a lab share. */
export interface Ground extends Pick<ControlPlaneSettings, 'binaries' | 'etcdUrl' | 'serving'> {
  options: LabOptions;
  layout: Layout;
  scratch: string;
  switches: PodSwitches;
  log: Logger;
}

export interface LabCluster {
  plane: ControlPlane;
  view: ClusterView;
  kubelet: Kubelet;
  egress: EgressProxy;
}

export interface LabSite extends LabCluster {
  machines: Machines;
  kubevirt: KubeVirt;
  route: Route;
}

const MANAGER_NODE: Machine = { site: 'manager', name: 'manager-node1', address: '198.51.100.1' };

export const nodeSocket = (scratch: string, node: string): string => join(scratch, `${node}.sock`);

async function installCrds(client: KubeClient, crds: readonly { metadata: { name: string } }[]): Promise<void> {
  await Promise.all(crds.map((crd) => applyAll(client, [crd])));
  const isServed = async (name: string): Promise<boolean | undefined> =>
    (await client.get(customResourceDefinitions, { name }))?.status?.conditions?.some(
      ({ type, status }) => type === 'Established' && status === 'True',
    );
  for (const { metadata } of crds) await waitFor(metadata.name, () => isServed(metadata.name));
}

async function startControlPlane(
  ground: Ground,
  name: ClusterName,
  crds: readonly { metadata: { name: string } }[],
): Promise<Pick<LabCluster, 'plane' | 'view'>> {
  const { options, layout, scratch, log } = ground;
  const extras = name === 'manager' ? options.managerApiServer : undefined;
  const egressSocket = egressSocketOf(ground, name);
  const plane = await ControlPlane.create({
    ...ground,
    ...extras,
    name,
    directory: scratch,
    logs: layout.logs,
    egressSocket,
  });
  await plane.startApiServer();
  writeKubeconfig(layout.kubeconfig(name), plane.access('admin'));
  const settings = { fieldManager: 'lab-stand-in', timeoutMs: 60_000, maxSockets: 48 };
  const client = new KubeClient(kubeConfigFromFile(plane.kubeconfig('standIn')), settings);
  await installCrds(client, crds);
  plane.startControllerManager();
  return { plane, view: new ClusterView(name, client, log.child({ cluster: name })) };
}

const egressSocketOf = ({ scratch }: Ground, name: ClusterName): string => join(scratch, `${name}-egress.sock`);

async function startNodes(
  ground: Ground,
  { plane, view }: Pick<LabCluster, 'plane' | 'view'>,
  nodes: readonly Machine[],
  attachments?: Attachments,
  namedHosts = new Map<string, Endpoint>(),
): Promise<Pick<LabCluster, 'kubelet' | 'egress'>> {
  const { layout, scratch, switches, serving } = ground;
  const kubelet = new Kubelet({
    ...{ view, layout, scratch, switches, attachments },
    access: plane.access('standIn'),
    nodeSocket: (node) => nodeSocket(scratch, node),
  });
  const logs = { host: LOCALHOST, port: await serveLogs(kubelet, serving) };
  const egress = await startEgressProxy(egressSocketOf(ground, view.name), (destination) =>
    destination.port === KUBELET_PORT ? logs : (namedHosts.get(destination.host) ?? kubelet.endpointOf(destination)),
  );
  await Promise.all(nodes.map((node) => registerNode(view.client, node)));
  return { kubelet, egress };
}

export async function startManagerCluster(ground: Ground): Promise<LabCluster> {
  const ours = ground.options.operator === false ? [] : installOf(ground.options).filter(isCrd);
  const cluster = await startControlPlane(ground, 'manager', [...thirdPartyCrds('manager'), ...ours]);
  new Scheduler(cluster.view);
  return { ...cluster, ...(await startNodes(ground, cluster, [MANAGER_NODE])) };
}

export async function startSite(ground: Ground, name: ClusterName, booting: Promise<Machines>): Promise<LabSite> {
  const { drillApis } = ground.options;
  const crds = [
    ...thirdPartyCrds('site', process.env.LAB_CRDS, ground.options.kubevirt),
    ...(drillApis ? GROUP_SNAPSHOT_CRDS : []),
  ];
  const [cluster, machines] = await Promise.all([startControlPlane(ground, name, crds), booting]);
  const { plane, view } = cluster;
  const attachments = new Attachments(machines);
  const scheduler = new Scheduler(view);
  const nodes = machines.nodes.filter(({ site }) => site === name);
  const namedHosts = new Map<string, Endpoint>();
  const { kubelet, egress } = await startNodes(ground, cluster, nodes, attachments, namedHosts);
  const snapshotter = new Snapshotter(view, machines);
  new Provisioner(view, machines, snapshotter);
  if (drillApis) new GroupSnapshotter(view, snapshotter);
  const logs = ground.layout.logs;
  const kubevirt = new KubeVirt({ ...ground, ...cluster, logs, machines, scheduler, attachments, namedHosts });
  const furniture = [...STORAGE_CLASSES, DEFAULT_SNAPSHOT_CLASS, ...VIRTUALIZATION];
  // Discovery follows a new CRD a moment later.
  await waitFor(`${name} to take its classes and KubeVirt`, () => applyAll(view.client, furniture));
  await kubevirt.start();

  const route = new Route(plane.port);
  const server = `https://${LOCALHOST}:${await route.listen()}`;
  writeKubeconfig(ground.layout.routedKubeconfig(name), { ...plane.access('admin'), server });
  return { ...cluster, kubelet, egress, machines, kubevirt, route };
}
