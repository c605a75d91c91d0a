import { nodes, timestamp, type KubeClient, type Node } from '@site-recovery/kube';
import type { Machine } from './machines/machines.ts';

export const KUBELET_PORT = 10250;

const UNREACHABLE = 'node.kubernetes.io/unreachable';
const CAPACITY = { cpu: '64', memory: '512Gi', pods: '5000', 'devices.kubevirt.io/kvm': '5000' };

const HYPERV = 'vpindex runtime reset synic synictimer frequencies reenlightenment tlbflush ipi'.split(' ');

/** What virt-handler says of its node. Launcher pods select by these, and those of Windows guests by all of them. */
const VIRTUALIZATION_LABELS = {
  'kubevirt.io/schedulable': 'true',
  'machine-type.node.kubevirt.io/q35': 'true',
  'host-model-cpu.node.kubevirt.io/Skylake-Server': 'true',
  'cpu-model-migration.node.kubevirt.io/Skylake-Server': 'true',
  'cpu-vendor.node.kubevirt.io/Intel': 'true',
  'cpu-timer.node.kubevirt.io/tsc-frequency': '2000000000',
  'cpu-timer.node.kubevirt.io/tsc-scalable': 'true',
  'scheduling.node.kubevirt.io/tsc-frequency-2000000000': 'true',
  ...Object.fromEntries(HYPERV.map((feature) => [`hyperv.node.kubevirt.io/${feature}`, 'true'])),
};

function readiness(ready: boolean): object[] {
  const [status, reason] = ready ? ['True', 'KubeletReady'] : ['Unknown', 'NodeStatusUnknown'];
  return [{ type: 'Ready', status, reason, lastHeartbeatTime: timestamp(), lastTransitionTime: timestamp() }];
}

export async function registerNode(client: KubeClient, { name, address }: Machine): Promise<void> {
  const labels = {
    'kubernetes.io/hostname': name,
    'kubernetes.io/os': 'linux',
    'kubernetes.io/arch': 'amd64',
    'node-role.kubernetes.io/worker': '',
    ...VIRTUALIZATION_LABELS,
  };
  const status = {
    addresses: [
      { type: 'InternalIP', address },
      { type: 'Hostname', address: name },
    ],
    capacity: CAPACITY,
    allocatable: CAPACITY,
    conditions: readiness(true),
    daemonEndpoints: { kubeletEndpoint: { Port: KUBELET_PORT } },
  };
  await client.create(nodes, { metadata: { name, labels }, status } as Node);
}

/** Does at once what the node controller does after 40 seconds of silence, and when that ends. */
export async function reportNode(client: KubeClient, name: string, ready: boolean): Promise<void> {
  const node = await client.get(nodes, { name });
  if (!node) return;
  const others = (node.spec?.taints ?? []).filter(({ key }) => key !== UNREACHABLE);
  const own = ['NoSchedule', 'NoExecute'].map((effect) => ({ key: UNREACHABLE, effect, timeAdded: timestamp() }));
  await client.patch(nodes, { name }, { status: { conditions: readiness(ready) } }, { subresource: 'status' });
  await client.patch(nodes, { name }, { spec: { taints: ready ? others : [...others, ...own] } });
}
