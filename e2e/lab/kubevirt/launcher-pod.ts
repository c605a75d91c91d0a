import { ownerReference, pods, timestamp, type KubeClient, type ObjectName, type Stored } from '@site-recovery/kube';
import { virtualMachineInstances, type VirtualMachineInstance } from '@site-recovery/kubevirt';
import { LAUNCHER_LABELS } from '../pods/kubelet.ts';
import { withReadiness } from '../pods/pod-status.ts';

type Vmi = Stored<VirtualMachineInstance>;

export const launcherOf = ({ metadata }: Vmi): ObjectName => ({
  namespace: metadata.namespace,
  name: `virt-launcher-${metadata.name.slice(0, 200)}-${metadata.uid.slice(0, 5)}`,
});

/** The pod runs nothing. It is there to be evicted, and to keep the VMI's claims from being deleted. */
export async function createLauncher(client: KubeClient, vmi: Vmi, node: string, claims: string[]): Promise<void> {
  const { metadata } = await client.apply(pods, {
    metadata: {
      ...launcherOf(vmi),
      labels: { ...vmi.metadata.labels, ...LAUNCHER_LABELS },
      ownerReferences: [ownerReference(virtualMachineInstances, vmi)],
    },
    spec: {
      nodeName: node,
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      tolerations: vmi.spec.tolerations,
      containers: [{ name: 'compute', image: 'lab.invalid/virt-launcher' }],
      volumes: claims.map((claimName, index) => ({ name: `disk${index}`, persistentVolumeClaim: { claimName } })),
    },
  });
  const status = { phase: 'Running', startTime: timestamp(), conditions: withReadiness({}, true) };
  await client.patch(pods, metadata, { status }, { subresource: 'status' });
}
