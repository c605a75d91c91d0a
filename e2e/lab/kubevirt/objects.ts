// KubeVirt's objects as the lab sees them. The product's reading of them is what is under test, so none of it is used.
import type { Affinity, ObjectMeta, PersistentVolumeClaim, Resource, Stored, Toleration } from '@site-recovery/kube';

interface Named {
  name: string;
}

interface CloudInit {
  secretRef?: Named;
  networkDataSecretRef?: Named;
}

export interface Volume extends Named {
  persistentVolumeClaim?: { claimName: string; hotpluggable?: boolean; readOnly?: boolean };
  dataVolume?: Named & { hotpluggable?: boolean };
  ephemeral?: { persistentVolumeClaim?: { claimName: string } };
  emptyDisk?: object;
  cloudInitNoCloud?: CloudInit;
  cloudInitConfigDrive?: CloudInit;
  sysprep?: { secret?: Named; configMap?: Named };
  secret?: { secretName: string; optional?: boolean };
  configMap?: Named & { optional?: boolean };
  serviceAccount?: { serviceAccountName: string };
}

export interface Disk extends Named {
  lun?: object;
  cdrom?: object;
}

export interface Persistence {
  enabled?: boolean;
  persistent?: boolean;
}

export interface VmiSpec {
  architecture?: string;
  domain: {
    cpu?: { sockets?: number };
    memory?: { guest?: string };
    resources?: { requests?: { memory?: string } };
    machine?: { type?: string };
    firmware?: { uuid?: string; serial?: string; bootloader?: { bios?: object; efi?: Persistence } };
    devices: {
      disks?: Disk[];
      filesystems?: Named[];
      interfaces?: (Named & { macAddress?: string; bridge?: object })[];
      autoattachPodInterface?: boolean;
      tpm?: Persistence;
    };
  };
  volumes?: Volume[];
  networks?: (Named & { pod?: object; multus?: { networkName: string } })[];
  accessCredentials?: Partial<
    Record<'sshPublicKey' | 'userPassword', { source: { secret?: { secretName: string } } }>
  >[];
  evictionStrategy?: string;
  priorityClassName?: string;
  nodeSelector?: Record<string, string>;
  affinity?: Affinity;
  tolerations?: Toleration[];
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastProbeTime?: string;
  lastTransitionTime?: string;
}

export interface MigrationState {
  migrationUid: string;
  sourceNode?: string;
  targetNode: string;
  targetPod: string;
  targetNodeAddress?: string;
  startTimestamp?: string;
  targetNodeDomainReadyTimestamp?: string;
  endTimestamp?: string;
  abortRequested?: boolean;
  abortStatus?: string;
  completed?: boolean;
  failed?: boolean;
}

export interface VmiStatus {
  migrationState?: MigrationState;
  phase?: string;
  phaseTransitionTimestamps?: { phase: string; phaseTransitionTimestamp: string }[];
  nodeName?: string;
  evacuationNodeName?: string;
  selinuxContext?: string;
  fsFreezeStatus?: string;
  conditions?: Condition[];
  interfaces?: (Named & { mac?: string; ipAddress?: string; infoSource?: string })[];
  volumeStatus?: (Named & { target: string; phase?: string; hotplugVolume?: { attachPodName?: string } })[];
}

export type Strategy = 'Always' | 'RerunOnFailure' | 'Manual' | 'Once' | 'Halted';

export interface Matcher {
  name?: string;
  kind?: string;
  revisionName?: string;
}

export interface PowerRequest {
  action: 'Start' | 'Stop';
  uid?: string;
}

export interface VolumeRequest {
  addVolumeOptions?: Named & { disk: Omit<Disk, 'name'>; volumeSource: Omit<Volume, 'name'> };
  removeVolumeOptions?: Named;
}

type ClaimTemplate = PersistentVolumeClaim['spec'];

export interface DataVolumeSpec {
  source?: object;
  sourceRef?: Named & { namespace?: string };
  pvc?: ClaimTemplate;
  storage?: ClaimTemplate;
}

export interface VmStatus {
  created?: boolean;
  ready?: boolean;
  printableStatus?: string;
  runStrategy?: Strategy;
  conditions?: Condition[];
  instancetypeRef?: Matcher & { controllerRevisionRef?: Named };
  preferenceRef?: Matcher & { controllerRevisionRef?: Named };
  stateChangeRequests?: PowerRequest[];
  volumeRequests?: VolumeRequest[];
  snapshotInProgress?: string;
  restoreInProgress?: string;
}

interface VmSpec {
  runStrategy?: Strategy;
  running?: boolean;
  instancetype?: Matcher;
  preference?: Matcher;
  dataVolumeTemplates?: { metadata: ObjectMeta; spec: DataVolumeSpec }[];
  template: { metadata?: Pick<ObjectMeta, 'labels' | 'annotations'>; spec: VmiSpec };
}

type Custom<Spec, Status> = { metadata: ObjectMeta; spec: Spec; status?: Status };

export type VmManifest = Custom<VmSpec, VmStatus>;
export type VmiManifest = Custom<VmiSpec, VmiStatus>;
export type Vm = Stored<VmManifest>;
export type Vmi = Stored<VmiManifest>;
export type MigrationManifest = Custom<{ vmiName: string }, { phase?: string }>;
export type DataVolume = Custom<DataVolumeSpec, { phase?: string }>;

export function kindOf<T>(api: string, kind: string, plural = `${kind.toLowerCase()}s`): Resource<T> {
  const [group = '', version = ''] = api.split('/');
  return { group, version, kind, plural, namespaced: !kind.includes('Cluster') };
}

export const VMS = kindOf<VmManifest>('kubevirt.io/v1', 'VirtualMachine');
export const VMIS = kindOf<VmiManifest>('kubevirt.io/v1', 'VirtualMachineInstance');
export const MIGRATIONS = kindOf<MigrationManifest>('kubevirt.io/v1', 'VirtualMachineInstanceMigration');
export const DATA_VOLUMES = kindOf<DataVolume>('cdi.kubevirt.io/v1beta1', 'DataVolume');
export const DATA_SOURCES = kindOf<Custom<{ source: object }, never>>('cdi.kubevirt.io/v1beta1', 'DataSource');
export const NETWORKS = kindOf<Custom<{ config?: string }, never>>(
  'k8s.cni.cncf.io/v1',
  'NetworkAttachmentDefinition',
  'network-attachment-definitions',
);

export const MATCHERS = ['instancetype', 'preference'] as const;
export const STATE_LABEL = 'persistent-state-for';

export const MIGRATION_JOB_LABEL = 'kubevirt.io/migrationJobUID';

export const isMigratable = ({ status }: Vmi): boolean =>
  status?.conditions?.some(({ type, status }) => type === 'LiveMigratable' && status === 'True') ?? false;

export const hasEnded = ({ status }: Vmi): boolean => status?.phase === 'Succeeded' || status?.phase === 'Failed';

export const strategyOf = ({ spec }: Vm): Strategy => spec.runStrategy ?? (spec.running ? 'Always' : 'Halted');

/** A patch that starts or halts the VM, in the spelling that the VM uses. */
export const switched = ({ spec }: Vm, on: boolean): object => ({
  spec: spec.runStrategy ? { runStrategy: on ? 'Always' : 'Halted' } : { running: on },
});

export const claimBehind = (volume: Omit<Volume, 'name'>): string | undefined =>
  volume.dataVolume?.name ?? volume.persistentVolumeClaim?.claimName;

export const isHotplugged = ({ dataVolume, persistentVolumeClaim }: Volume): boolean =>
  (dataVolume ?? persistentVolumeClaim)?.hotpluggable === true;

export function volumeAddedBy({ name, volumeSource }: NonNullable<VolumeRequest['addVolumeOptions']>): Volume {
  const { persistentVolumeClaim, dataVolume } = volumeSource;
  return persistentVolumeClaim ? { name, persistentVolumeClaim } : { name, dataVolume };
}

/** The spec once a request to add or remove a volume has been carried out. Doing it again changes nothing. */
export function afterVolumeRequest(
  spec: VmiSpec,
  { addVolumeOptions: add, removeVolumeOptions }: VolumeRequest,
): VmiSpec {
  if (add && spec.volumes?.some(({ name }) => name === add.name)) return spec;
  const stays = ({ name }: Named): boolean => name !== removeVolumeOptions?.name;
  const volumes = [...(spec.volumes ?? []), ...(add ? [volumeAddedBy(add)] : [])].filter(stays);
  const disks = [...(spec.domain.devices.disks ?? []), ...(add ? [{ ...add.disk, name: add.name }] : [])].filter(stays);
  return { ...spec, volumes, domain: { ...spec.domain, devices: { ...spec.domain.devices, disks } } };
}
