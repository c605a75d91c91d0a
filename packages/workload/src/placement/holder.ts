// The pod that keeps one disk's backing and metadata volumes attached to the node.
import { createHash } from 'node:crypto';
import {
  ANNOTATIONS,
  COMPONENTS,
  holderPodName,
  LABELS,
  metadataClaimName,
  PRODUCT,
  SYSTEM_NAMESPACE,
  type DrbdResource,
  type DrbdVolume,
} from '@site-recovery/api';
import type { Pod, Toleration } from '@site-recovery/kube';
import { onlyOn, SPARED_BY_DESCHEDULER } from '@site-recovery/kubevirt';
import { AWAIT_RELEASE } from './await-release.ts';
import { ownedMetadata } from './volumes.ts';

const METADATA_DEVICE = '/dev/metadata';

/**
 * All that a holder sees of a file system. The runtime gives what a container mounts that container's SELinux label,
 * and a VM that still runs on the claim would lose its disk.img by that.
 */
const EMPTY_FOLDER = `.${PRODUCT}`;

/** A drain waits for the holder, and the holder waits for as long as a resync takes. */
const GRACE_SECONDS = 30 * 24 * 3600;

/** A node that is only silent may still be writing, so its copy stays. */
const OUTLAST_SILENCE: Toleration[] = ['not-ready', 'unreachable'].map((taint) => ({
  key: `node.kubernetes.io/${taint}`,
  operator: 'Exists',
  effect: 'NoExecute',
}));

export const BESIDE_AN_AGENT = {
  labelSelector: { matchLabels: { [LABELS.component]: COMPONENTS.agent } },
  namespaces: [SYSTEM_NAMESPACE],
  topologyKey: 'kubernetes.io/hostname',
};

/** The placement counts, since a holder that is made under one asks for its node alone. */
export const schedulingDigest = ({ spec, status }: DrbdResource): string =>
  createHash('sha256')
    .update(JSON.stringify(spec.scheduling ?? {}))
    .update(status?.placement?.id ?? '')
    .digest('hex')
    .slice(0, 16);

/** Without a node, the scheduler picks one where the VM could run and the volumes can attach. */
export function holderPod(
  resource: DrbdResource,
  volume: DrbdVolume,
  image: string,
  node: string | undefined,
  isAlternate?: boolean,
): Pod {
  const { name } = resource.metadata;
  const { nodeSelector, nodeAffinity, tolerations = [] } = resource.spec.scheduling ?? {};
  const metadata = ownedMetadata(resource, holderPodName(name, volume.disk, isAlternate));
  const isBlock = volume.volumeMode === 'Block';
  return {
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, [LABELS.component]: COMPONENTS.holder },
      annotations: { ...SPARED_BY_DESCHEDULER, [ANNOTATIONS.schedulingDigest]: schedulingDigest(resource) },
    },
    spec: {
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      // As PID 1, sleep would ignore SIGTERM.
      shareProcessNamespace: true,
      terminationGracePeriodSeconds: GRACE_SECONDS,
      nodeSelector: node ? undefined : nodeSelector,
      affinity: {
        nodeAffinity: node ? onlyOn(node) : nodeAffinity,
        podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [BESIDE_AN_AGENT] },
      },
      tolerations: [...(tolerations as Toleration[]), ...OUTLAST_SILENCE],
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [
        {
          name: 'holder',
          image,
          command: ['sleep', 'infinity'],
          lifecycle: {
            preStop: { exec: { command: ['node', '/opt/site-recovery/workload.mjs', AWAIT_RELEASE, METADATA_DEVICE] } },
          },
          // Within its request, a pod is among the last that kubelet evicts. The limit leaves room for the hook.
          resources: { requests: { cpu: '1m', memory: '16Mi' }, limits: { cpu: '200m', memory: '256Mi' } },
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
          volumeDevices: [
            { name: 'metadata', devicePath: METADATA_DEVICE },
            ...(isBlock ? [{ name: 'backing', devicePath: '/dev/backing' }] : []),
          ],
          volumeMounts: isBlock ? undefined : [{ name: 'backing', mountPath: '/backing', subPath: EMPTY_FOLDER }],
        },
      ],
      volumes: [
        { name: 'backing', persistentVolumeClaim: { claimName: volume.backingClaim } },
        { name: 'metadata', persistentVolumeClaim: { claimName: metadataClaimName(name, volume.disk) } },
      ],
    },
  };
}
