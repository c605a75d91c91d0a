// Can this VM be protected? Every check runs, so that the user hears of all that is wrong at once.
import {
  formatBytes,
  MIN_METADATA_SIZE,
  parseQuantity,
  type DrbdVolume,
  type Problem,
  type ProtectionRequest,
} from '@site-recovery/api';
import type { PersistentVolumeClaim } from '@site-recovery/kube';
import {
  holdOf,
  PERSISTENT_STATE_DISK,
  RESTORE_ANNOTATION,
  volumesOf,
  type ClaimDisk,
  type VirtualMachine,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import { isExcluded } from '../facts.ts';
import { capacityOf, metadataBytesFor, requestedOf } from './volumes.ts';

export interface SurveyedDisk extends ClaimDisk {
  isReplicated: boolean;
  /** Its claim on the active site. For TPM and EFI state, the claim that is to be made. */
  source: PersistentVolumeClaim | undefined;
  /** The phase of the DataVolume that fills the claim, if there is one. */
  importPhase?: string;
  otherUsers: string[];
  /** The class that its replica would get. */
  targetClass: { name: string | undefined; exists: boolean };
  takenOnTarget?: Problem;
}

/** What both sites hold that bears on the disks which are not yet taken on. */
export interface Survey {
  request: ProtectionRequest;
  vm: VirtualMachine;
  vmi?: VirtualMachineInstance;
  source: string;
  target: string;
  disks: SurveyedDisk[];
  hasVolumes: boolean;
  vmIsTakenOnTarget: boolean;
  /** Secrets, networks and the like that the standby would lack. */
  missing: Problem[];
}

const MIB = 2 ** 20;

const problem = (reason: string, message: string): Problem[] => [{ reason, message }];

const metadataBytesOf = ({ spec }: ProtectionRequest): number =>
  Math.ceil(parseQuantity(spec.replicationConfig?.drbdMetadataConfig?.size ?? MIN_METADATA_SIZE) ?? 0);

const claimBytesOf = ({ source }: SurveyedDisk): number => Math.max(capacityOf(source), requestedOf(source));

type DiskCheck = (disk: SurveyedDisk, survey: Survey) => Problem[];

const claimIsUsable: DiskCheck = ({ name, claim, source, isReplicated, importPhase }, survey) => {
  const subject = `Claim ${claim}, of disk ${name},`;
  if (!source || source.metadata.deletionTimestamp) {
    return problem('ClaimNotFound', `${subject} does not exist on ${survey.source}. Create it.`);
  }
  if (!isReplicated || name === PERSISTENT_STATE_DISK) return [];
  // A restored VM is held, so a class that binds late would wait for ever. The holder is its first consumer instead.
  if (holdOf(survey.vm)?.restored && source.metadata.annotations?.[RESTORE_ANNOTATION]) return [];
  if (source.status?.phase !== 'Bound') {
    return problem(
      'ClaimNotBound',
      `${subject} is not bound. Check its Events; some classes bind only once the VM starts.`,
    );
  }
  if (importPhase !== undefined && importPhase !== 'Succeeded') {
    return problem(
      'DiskNotReady',
      `DataVolume ${claim} is ${importPhase || 'not filled yet'}. Protection goes on once it has succeeded.`,
    );
  }
  return source.spec?.accessModes?.includes('ReadWriteOncePod')
    ? problem(
        'UnsupportedDisk',
        `${subject} is ReadWriteOncePod, so the holder pod cannot attach it. Use ReadWriteOnce.`,
      )
    : [];
};

const diskIsUnshared: DiskCheck = ({ name, claim, isReplicated, otherUsers }, { vm }) => {
  if (!isReplicated) return [];
  const advice = 'A shared disk cannot be replicated: exclude it in spec.disks.';
  if (otherUsers.length > 0) {
    return problem(
      'SharedDisk',
      `Claim ${claim}, of disk ${name}, is also used by VM ${otherUsers.join(', ')}. ${advice}`,
    );
  }
  const { disks = [], filesystems = [] } = vm.spec.template.spec.domain.devices;
  const device = disks.find((candidate) => candidate.name === name);
  if (device?.shareable) return problem('SharedDisk', `Disk ${name} is shareable. ${advice}`);
  const kind = device?.lun
    ? 'a SCSI LUN'
    : filesystems.some((filesystem) => filesystem.name === name) && 'a file system';
  return kind
    ? problem('UnsupportedDisk', `Volume ${name} is ${kind}, which DRBD cannot stand in for. Exclude it in spec.disks.`)
    : [];
};

const metadataIsLargeEnough: DiskCheck = (disk, { request }) => {
  const needed = metadataBytesFor(claimBytesOf(disk));
  if (!disk.isReplicated || needed <= metadataBytesOf(request)) return [];
  const size = `${Math.ceil(needed / 2 ** 20)}Mi`;
  return problem(
    'MetadataTooSmall',
    `Disk ${disk.name} has ${formatBytes(claimBytesOf(disk))}, so spec.replicationConfig.drbdMetadataConfig.size must be at least ${size}.`,
  );
};

const classExists: DiskCheck = ({ name, source, targetClass }, { target }) => {
  if (!source || targetClass.exists) return [];
  const what = targetClass.name ? `StorageClass ${targetClass.name}` : 'A default StorageClass';
  return problem(
    'StorageClassMissing',
    `${what}, for disk ${name}, does not exist on ${target}. Create it, or map the class in the zone's spec.mappings.storageClasses.`,
  );
};

const nameIsFree: DiskCheck = ({ takenOnTarget }) => (takenOnTarget ? [takenOnTarget] : []);

export const vmIsTaken = (vm: string, target: string): Problem => ({
  reason: 'NameTaken',
  message: `VirtualMachine ${vm} already exists on ${target}, and is never overwritten. Delete it there only if you need neither it nor the disks that it owns.`,
});

/** Volumes whose data would be left behind, with no claim of their own to replicate. */
export function unsupportedVolumes(request: ProtectionRequest, vm: VirtualMachine): Problem[] {
  return volumesOf(vm).flatMap(({ name, hostDisk, ephemeral }) => {
    if (hostDisk && !isExcluded(request, name)) {
      return problem(
        'HostDisk',
        `Disk ${name} is a hostDisk, which stays on its node. Move it to a claim, or exclude it in spec.disks.`,
      );
    }
    return ephemeral && !isExcluded(request, name)
      ? problem(
          'UnsupportedDisk',
          `Disk ${name} is ephemeral. Put its base claim on both sites yourself, and exclude it in spec.disks.`,
        )
      : [];
  });
}

/** Disks that were hot-plugged into the running instance alone, and so are gone when it ends. */
export function passingDisks(request: ProtectionRequest, vm: VirtualMachine, vmi?: VirtualMachineInstance): Problem[] {
  const isKnown = (name: string): boolean =>
    isExcluded(request, name) || volumesOf(vm).some((own) => own.name === name);
  return (vmi?.spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim, dataVolume }) =>
    (persistentVolumeClaim ?? dataVolume)?.hotpluggable && !isKnown(name)
      ? problem(
          'HotpluggedDisk',
          `Disk ${name} is plugged into the running instance only. Add it to the VM, unplug it, or exclude it in spec.disks.`,
        )
      : [],
  );
}

export function problemsOf(survey: Survey): Problem[] {
  const { request, vm, disks, target } = survey;
  const checks = [claimIsUsable, diskIsUnshared, metadataIsLargeEnough, classExists, nameIsFree];
  const isEmpty =
    !survey.hasVolumes && !disks.some(({ name, isReplicated }) => isReplicated && name !== PERSISTENT_STATE_DISK);
  return [
    ...unsupportedVolumes(request, vm),
    ...passingDisks(request, vm, survey.vmi),
    ...disks.flatMap((disk) => checks.flatMap((check) => check(disk, survey))),
    ...(isEmpty ? problem('NothingToReplicate', 'The VM has no disk on a claim to replicate.') : []),
    ...(survey.vmIsTakenOnTarget ? [vmIsTaken(vm.metadata.name, target)] : []),
    ...survey.missing,
  ];
}

export const newVolumes = ({ request, disks }: Survey, firstNumber: number): DrbdVolume[] =>
  disks
    .filter(({ isReplicated }) => isReplicated)
    .map((disk, index) => ({
      number: firstNumber + index,
      disk: disk.name,
      backingClaim: disk.claim,
      volumeMode: disk.source?.spec?.volumeMode === 'Block' ? 'Block' : 'Filesystem',
      storageClassName: disk.source?.spec?.storageClassName || undefined,
      metadataBytes: metadataBytesOf(request),
      claimBytes: claimBytesOf(disk),
      attach: false,
      seed: true,
      ...(disk.name === PERSISTENT_STATE_DISK && {
        persistentState: true,
        slotBytes: Math.floor(requestedOf(disk.source) / 2 / MIB) * MIB,
      }),
    }));
