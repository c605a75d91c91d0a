// The pods of a VMI. They run nothing: they are scheduled, mount what the guest needs, and can be evicted.
import { createHash } from 'node:crypto';
import { ownerReference, pods, type Pod, type Stored, type Volume as PodVolume } from '@site-recovery/kube';
import { claimBehind, isHotplugged, MIGRATION_JOB_LABEL, VMIS, type Vm, type Vmi, type Volume } from '../objects.ts';
import { POD_ROLES, ROLE_LABEL } from '../virt-view.ts';

export interface Sidecar {
  configMap?: { name: string };
  pvc?: { name: string };
}

export const sidecarsOf = ({ metadata }: Vm['spec']['template']): Sidecar[] =>
  JSON.parse(metadata?.annotations?.['hooks.kubevirt.io/hookSidecars'] ?? '[]') as Sidecar[];

type Source = Omit<PodVolume, 'name'> | undefined;

const secret = (secretName?: string): Source => (secretName ? { secret: { secretName } } : undefined);
const claim = (claimName?: string): Source => (claimName ? { persistentVolumeClaim: { claimName } } : undefined);
const configMap = (source?: { name: string }): Source => source && { configMap: { name: source.name } };

function sourcesOf(volume: Volume): Source[] {
  const cloudInit = volume.cloudInitNoCloud ?? volume.cloudInitConfigDrive;
  return [
    claim(claimBehind(volume) ?? volume.ephemeral?.persistentVolumeClaim?.claimName),
    volume.secret && { secret: { secretName: volume.secret.secretName, optional: volume.secret.optional } },
    volume.configMap && { configMap: { name: volume.configMap.name, optional: volume.configMap.optional } },
    configMap(volume.sysprep?.configMap),
    ...[cloudInit?.secretRef, cloudInit?.networkDataSecretRef, volume.sysprep?.secret].map((ref) => secret(ref?.name)),
  ];
}

const numbered = (sources: Source[]): PodVolume[] =>
  sources.filter((source) => source !== undefined).map((source, index) => ({ name: `volume${index}`, ...source }));

const containerNamed = (name: string): { name: string; image: string } => ({
  name,
  image: 'lab.invalid/virt-launcher',
});

export function launcherPod(vmi: Vmi, stateClaim: string | undefined): Pod {
  const { metadata, spec } = vmi;
  const { volumes = [], accessCredentials = [], affinity, tolerations, priorityClassName } = spec;
  const serviceAccountName = volumes.find((volume) => volume.serviceAccount)?.serviceAccount?.serviceAccountName;
  // Sharing a volume takes a mount of it, and the pod has none for a disk that the launcher makes itself.
  const unmountable = volumes.filter(({ name, emptyDisk }) => {
    return emptyDisk && spec.domain.devices.filesystems?.some((share) => share.name === name);
  });
  return {
    metadata: {
      namespace: metadata.namespace,
      name: `virt-launcher-${metadata.name.slice(0, 200)}-${metadata.uid.slice(0, 5)}`,
      labels: {
        ...metadata.labels,
        [ROLE_LABEL]: POD_ROLES.launcher,
        'kubevirt.io/created-by': metadata.uid,
        'vm.kubevirt.io/name': metadata.name.slice(0, 63),
      },
      annotations: { ...metadata.annotations, 'kubevirt.io/domain': metadata.name },
      ownerReferences: [ownerReference(VMIS, vmi)],
    },
    spec: {
      ...{ affinity, tolerations, priorityClassName, serviceAccountName },
      nodeSelector: { ...spec.nodeSelector, 'kubevirt.io/schedulable': 'true' },
      restartPolicy: 'Never',
      automountServiceAccountToken: serviceAccountName !== undefined,
      securityContext: { runAsUser: 107, runAsGroup: 107, fsGroup: 107, runAsNonRoot: true },
      containers: [
        {
          ...containerNamed('compute'),
          volumeMounts: unmountable.map(({ name }) => ({ name, mountPath: `/${name}` })),
        },
      ],
      volumes: numbered([
        ...volumes.filter((volume) => !isHotplugged(volume)).flatMap(sourcesOf),
        ...accessCredentials.map((each) => secret((each.sshPublicKey ?? each.userPassword)?.source.secret?.secretName)),
        ...sidecarsOf(vmi).flatMap((sidecar) => [configMap(sidecar.configMap), claim(sidecar.pvc?.name)]),
        claim(stateClaim),
      ]),
    },
  };
}

export function targetPod(vmi: Vmi, stateClaim: string | undefined, migration: { metadata: { uid: string } }): Pod {
  const { uid } = migration.metadata;
  const { metadata, spec } = launcherPod(vmi, stateClaim);
  const { podAntiAffinity } = spec?.affinity ?? {};
  const terms = [
    ...(podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    {
      labelSelector: { matchLabels: { 'kubevirt.io/created-by': vmi.metadata.uid } },
      topologyKey: 'kubernetes.io/hostname',
    },
  ];
  const affinity = {
    ...spec?.affinity,
    podAntiAffinity: { ...podAntiAffinity, requiredDuringSchedulingIgnoredDuringExecution: terms },
  };
  return {
    metadata: {
      ...metadata,
      name: `${metadata.name}-${uid.slice(0, 5)}`,
      labels: { ...metadata.labels, [MIGRATION_JOB_LABEL]: uid },
    },
    spec: spec && { ...spec, affinity },
  };
}

/** Hot-plugged claims are mounted by a second pod, which has to follow the launcher to whatever node that was given. */
export function attachmentPod(launcher: Stored<Pod>, volumes: Volume[]): Pod {
  const { namespace, uid } = launcher.metadata;
  const { nodeName = '', tolerations } = launcher.spec ?? {};
  const digest = createHash('sha1')
    .update(JSON.stringify([uid, volumes]))
    .digest('hex');
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [nodeName] }];
  return {
    metadata: {
      namespace,
      name: `hp-volume-${digest.slice(0, 10)}`,
      labels: { [ROLE_LABEL]: POD_ROLES.attachment },
      ownerReferences: [ownerReference(pods, launcher)],
    },
    spec: {
      tolerations,
      affinity: {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] } },
      },
      automountServiceAccountToken: false,
      containers: [containerNamed(POD_ROLES.attachment)],
      volumes: volumes.map((volume) => ({ name: volume.name, ...claim(claimBehind(volume)) })),
    },
  };
}
