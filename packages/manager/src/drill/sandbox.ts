// The objects of a sandbox, as data.
import { LABELS, parseQuantity, type DrbdVolume } from '@site-recovery/api';
import type { Namespace, NetworkPolicy, PersistentVolumeClaim } from '@site-recovery/kube';
import {
  ALLOW_MODE_CHANGE_ANNOTATION,
  claimOf,
  MATCHER_FIELDS,
  PERSISTENT_STATE_LABEL,
  portableMetadata,
  resolvedMatcher,
  setRunPolicy,
  volumeSnapshots,
  withoutMarks,
  type VirtualMachine,
  type Volume,
  type VolumeSnapshot,
  type VolumeSnapshotContent,
} from '@site-recovery/kubevirt';
import { contentName, diskCopyName, drillLabels, drillSelector, sandboxName, type Drill } from './names.ts';

export const sandboxNamespace = (drill: Drill, sourceNamespace: string): Namespace => ({
  metadata: {
    name: sandboxName(drill, sourceNamespace),
    // A copy keeps its MAC addresses, which KubeMacPool would refuse as duplicates of the standby's.
    labels: { ...drillLabels(drill), 'mutatevirtualmachines.kubemacpool.io': 'ignore' },
    annotations: { [LABELS.drill]: `${drill.metadata.namespace}/${drill.metadata.name}` },
  },
});

/** Lets the sandboxes of one drill reach one another, and nothing else in either direction. */
export function isolationPolicy(drill: Drill, namespace: string): NetworkPolicy {
  const peers = [{ namespaceSelector: { matchLabels: drillSelector(drill) } }];
  return {
    metadata: { name: 'isolate', namespace, labels: drillLabels(drill) },
    spec: { podSelector: {}, policyTypes: ['Ingress', 'Egress'], ingress: [{ from: peers }], egress: [{ to: peers }] },
  };
}

export interface CapturedDisk {
  volume: DrbdVolume;
  backing: PersistentVolumeClaim;
  content: VolumeSnapshotContent;
}

/** A claim can be restored only from its own namespace, so the sandbox gets a second handle on the same snapshot. */
export function restoredDisk(
  drill: Drill,
  vm: { name: string; namespace: string },
  { volume, backing, content }: CapturedDisk,
): { content: VolumeSnapshotContent; snapshot: VolumeSnapshot; claim: PersistentVolumeClaim } {
  const [namespace, name] = [sandboxName(drill, vm.namespace), diskCopyName(drill, vm.name, volume.disk)];
  const labels = drillLabels(drill);
  const { accessModes, storageClassName } = backing.spec ?? {};
  // KubeVirt mounts the TPM and EFI state, and a replicated block device holds that file system directly.
  const volumeMode = volume.persistentState ? 'Filesystem' : volume.volumeMode;
  const annotations = volumeMode === volume.volumeMode ? undefined : { [ALLOW_MODE_CHANGE_ANNOTATION]: 'true' };
  const bytes = Math.max(parseQuantity(backing.status?.capacity?.storage) ?? 0, content.status?.restoreSize ?? 0);
  return {
    content: {
      metadata: { name: contentName(namespace, name), labels, annotations },
      spec: {
        driver: content.spec.driver,
        // The data belongs to the first handle.
        deletionPolicy: 'Retain',
        source: { snapshotHandle: content.status?.snapshotHandle },
        sourceVolumeMode: volume.volumeMode,
        volumeSnapshotClassName: content.spec.volumeSnapshotClassName,
        volumeSnapshotRef: { namespace, name },
      },
    },
    snapshot: {
      metadata: { namespace, name, labels },
      spec: { source: { volumeSnapshotContentName: contentName(namespace, name) } },
    },
    claim: {
      metadata: {
        namespace,
        name,
        labels: { ...labels, ...(volume.persistentState && { [PERSISTENT_STATE_LABEL]: vm.name }) },
      },
      spec: {
        accessModes: volume.persistentState ? ['ReadWriteOnce'] : accessModes,
        storageClassName,
        volumeMode,
        resources: { requests: { storage: String(bytes) } },
        dataSource: { apiGroup: volumeSnapshots.group, kind: volumeSnapshots.kind, name },
      },
    },
  };
}

export interface CopyParts {
  /** The names of the disks that were restored. */
  restored: Set<string>;
  /** The size of each other disk that lives in a claim. Such a disk comes up blank, as it would in a failover. */
  blankSizes: Map<string, string | number>;
  /** The sandbox's name for each secondary network. */
  networks: Map<string, string>;
}

/** A halted copy of a standby that names no claim or network of production. */
export function copyOf(
  drill: Drill,
  standby: VirtualMachine,
  { restored, blankSizes, networks }: CopyParts,
): VirtualMachine {
  const { metadata, spec } = withoutMarks(standby);
  const { template } = spec;
  const moved = (volume: Volume): Volume => {
    const { name } = volume;
    if (restored.has(name))
      return { name, persistentVolumeClaim: { claimName: diskCopyName(drill, metadata.name, name) } };
    return claimOf(volume) === undefined ? volume : { name, emptyDisk: { capacity: blankSizes.get(name) ?? '1Gi' } };
  };
  template.spec.volumes &&= template.spec.volumes.filter(({ memoryDump }) => !memoryDump).map(moved);
  for (const { multus } of template.spec.networks ?? []) {
    if (!multus) continue;
    const isolated = networks.get(multus.networkName);
    if (!isolated) throw new Error(`network ${multus.networkName} has no test mapping`);
    multus.networkName = isolated;
  }
  for (const field of MATCHER_FIELDS) spec[field] &&= resolvedMatcher(standby, field);
  delete spec.dataVolumeTemplates;
  setRunPolicy(spec, { runStrategy: 'Halted' });
  // Nothing on a copy is worth a clean shutdown, and a failover may be waiting for its room.
  Object.assign(template.spec, { terminationGracePeriodSeconds: 0 });
  template.metadata = { ...template.metadata, labels: { ...template.metadata?.labels, ...drillSelector(drill) } };
  const { labels, annotations } = portableMetadata(metadata);
  const namespace = sandboxName(drill, metadata.namespace);
  return {
    metadata: { name: metadata.name, namespace, labels: { ...labels, ...drillSelector(drill) }, annotations },
    spec,
  };
}
