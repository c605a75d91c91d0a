import type { Pod } from '@site-recovery/kube';
import type { VirtualMachineInstance } from '@site-recovery/kubevirt';
import type { ProbePodFacts } from './batches.ts';
import { encodeTargets, TARGETS_VARIABLE, type Target } from './protocol.ts';

const REPORT_FILE = '/dev/termination-log';

export interface Reach {
  address: string;
  /** The secondary network that the probe must join. */
  network?: string;
}

/** Where to reach a copy: on the pod network if it is on it, and otherwise on its first network with an address. */
export function reachOf(vmi: VirtualMachineInstance | undefined): Reach | undefined {
  const networks = vmi?.spec.networks ?? [];
  const reaches = (vmi?.status?.interfaces ?? []).flatMap(({ name, ipAddress }) => {
    // The guest agent also reports the guest's own bridges and tunnels, which have no name.
    if (!name || !ipAddress) return [];
    return [{ address: ipAddress, network: networks.find((network) => network.name === name)?.multus?.networkName }];
  });
  return reaches.find(({ network }) => !network) ?? reaches[0];
}

/** Fit for restricted Pod Security, and with no credential. */
export function probePod(metadata: Pod['metadata'], image: string, targets: Target[], networks: string[]): Pod {
  const annotations = networks.length > 0 ? { 'k8s.v1.cni.cncf.io/networks': networks.join(',') } : undefined;
  return {
    metadata: { ...metadata, annotations },
    spec: {
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: 0,
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: 'probe',
          image,
          command: ['node', '/opt/site-recovery/manager.mjs', 'probe', REPORT_FILE],
          env: [{ name: TARGETS_VARIABLE, value: encodeTargets(targets) }],
          terminationMessagePath: REPORT_FILE,
          resources: { requests: { cpu: '10m', memory: '64Mi' } },
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
        },
      ],
    },
  };
}

export function probePodFacts({ status }: Pod): ProbePodFacts {
  const { terminated, waiting } = status?.containerStatuses?.[0]?.state ?? {};
  const unscheduled = status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  const exit = terminated && `${terminated.reason ?? 'exited'} with code ${terminated.exitCode}`;
  return {
    ended: status?.phase === 'Succeeded' || status?.phase === 'Failed',
    report: terminated?.message,
    trouble: status?.message ?? exit ?? waiting?.message ?? unscheduled?.message,
  };
}
