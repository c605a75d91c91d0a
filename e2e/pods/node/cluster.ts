import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Child } from '../../lab/child.ts';
import { ControlPlane } from '../../lab/control-plane/control-plane.ts';
import { servingCertificate, writeKubeconfig, writePrivateFile } from '../../lab/control-plane/credentials.ts';
import { startEtcd } from '../../lab/control-plane/etcd.ts';
import type { Layout } from '../../lab/layout.ts';
import { KUBERNETES_SERVICE_IP, NODE_IP, NODE_NAME, POD_CIDR, SERVICE_CIDR } from './addresses.ts';
import { CONTAINERD_SOCKET, startContainerd } from './containerd.ts';
import type { Tools } from './tools.ts';

const API_SERVER_FLAGS = [
  '--bind-address=0.0.0.0',
  `--advertise-address=${NODE_IP}`,
  `--service-cluster-ip-range=${SERVICE_CIDR}`,
  '--endpoint-reconciler-type=lease',
];

const kubeletConfiguration = (directory: string, logs: string): object => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
  volumePluginDir: join(directory, 'volume-plugins'),
  podLogsDir: join(logs, 'pods'),
  resolvConf: '',
  cgroupDriver: 'cgroupfs',
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  oomScoreAdj: 0,
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  localStorageCapacityIsolation: false,
  evictionHard: { 'memory.available': '1Mi' },
  enableServer: false,
  // A changed Secret reaches its mount at the pod's next sync, which by default is a minute away.
  syncFrequency: '2s',
});

// Zero leaves the machine's conntrack settings alone.
const PROXY_FLAGS = [
  '--proxy-mode=nftables',
  `--cluster-cidr=${POD_CIDR}`,
  '--oom-score-adj=0',
  '--conntrack-max-per-core=0',
  '--conntrack-tcp-timeout-established=0',
  '--conntrack-tcp-timeout-close-wait=0',
];

/**
 * Starts a cluster whose one node is these namespaces, as the `manager` cluster of the layout.
 * Nothing here is stopped: it all ends with the namespaces.
 */
export async function startRealCluster(layout: Layout, { kubernetes }: Tools, images: Promise<string>): Promise<void> {
  if (!process.env.PODS_DISKS) throw new Error('These tests need namespaces of their own. Run: npm run test:pods');
  const { logs } = layout;
  rmSync(logs, { recursive: true, force: true });
  mkdirSync(logs, { recursive: true });
  const directory = mkdtempSync(join(tmpdir(), 'cluster-'));

  const startControlPlane = async (): Promise<ControlPlane> => {
    const [etcd, serving] = await Promise.all([
      startEtcd(kubernetes.etcd, directory, layout.log('etcd')),
      servingCertificate(KUBERNETES_SERVICE_IP),
    ]);
    const settings = { name: 'real', binaries: kubernetes, etcdUrl: etcd.url, serving, directory, logs };
    const plane = await ControlPlane.create({ ...settings, flags: API_SERVER_FLAGS });
    await plane.startApiServer();
    return plane;
  };
  const [plane] = await Promise.all([
    startControlPlane(),
    startContainerd(directory, layout.log('containerd'), images),
  ]);

  const kubeconfig = writeKubeconfig(layout.kubeconfig('manager'), plane.access('admin'));
  const start = (program: string, ...flags: string[]): Child =>
    new Child(
      join(dirname(kubernetes.apiServer), program),
      [`--kubeconfig=${kubeconfig}`, ...flags],
      layout.log(program),
    );
  const file = writePrivateFile(join(directory, 'kubelet.json'), JSON.stringify(kubeletConfiguration(directory, logs)));
  plane.startControllerManager('endpointslice');
  start('kubelet', `--config=${file}`, `--node-ip=${NODE_IP}`, `--hostname-override=${NODE_NAME}`);
  start('kube-scheduler', '--leader-elect=false', '--secure-port=0');
  start('kube-proxy', ...PROXY_FLAGS);
}
