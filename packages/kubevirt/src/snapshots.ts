// A protected VM's snapshot is that of the plain VM on its own claims, so it can be restored with or without Site Recovery.
import { ANNOTATIONS, withoutAnchor, type ObjectMeta } from '@site-recovery/api';
import { claimOf, PERSISTENT_STATE_LABEL } from './disks.ts';
import { held, holdOf, letGo, runPolicyOf, saveHold, setRunPolicy } from './hold.ts';
import { copyAllMarks, withoutMarks, withoutOwnMarks } from './marks.ts';
import { originalOf, saveOriginal } from './original.ts';
import { onFrontends, onPlainDisks, plainDisksOf } from './protection.ts';
import type { ClaimTemplate, VirtualMachine, VirtualMachineSnapshotContent, VolumeBackup } from './types.ts';

/** On each claim and DataVolume that a VirtualMachineRestore makes. */
export const RESTORE_ANNOTATION = 'restore.kubevirt.io/name';

/** On the claim of TPM and EFI state that a restore has replaced, and then deletes. */
export const RESTORE_CLEANUP_LABEL = 'restore.kubevirt.io/cleanup-backend-pvc';

const LAST_RESTORE = 'restore.kubevirt.io/lastRestoreUID';
const CONTENT_PREFIX = 'vmsnapshot-content-';
const NAME_LENGTH = 63;

interface Claim {
  metadata: ObjectMeta;
  spec?: ClaimTemplate;
}

function fnv32a(text: string): string {
  const hash = [...Buffer.from(text)].reduce((sum, byte) => Math.imul(sum ^ byte, 0x01000193), 0x811c9dc5);
  return (hash >>> 0).toString(16).padStart(8, '0');
}

/** What KubeVirt calls the volume of a VM's TPM and EFI state in a snapshot. */
export function stateVolumeName(vmName: string): string {
  const whole = `${PERSISTENT_STATE_LABEL}-${vmName}`;
  if (whole.length <= NAME_LENGTH) return whole;
  const room = NAME_LENGTH - 10 - vmName.length;
  if (room < 0) return `${PERSISTENT_STATE_LABEL}-${fnv32a(whole)}`;
  return `${PERSISTENT_STATE_LABEL.slice(0, room)}-${fnv32a(PERSISTENT_STATE_LABEL)}-${vmName}`;
}

export const asPlainVm = (vm: VirtualMachine): VirtualMachine =>
  withoutMarks(onPlainDisks(holdOf(vm) ? letGo(vm) : vm));

function backupOf(content: VirtualMachineSnapshotContent, volumeName: string, { metadata, spec }: Claim): VolumeBackup {
  const { name, namespace, uid, labels, annotations } = metadata;
  const marks = withoutOwnMarks({ labels, annotations });
  return {
    volumeName,
    volumeSnapshotName: `vmsnapshot-${content.metadata.name.replace(CONTENT_PREFIX, '')}-volume-${volumeName}`,
    persistentVolumeClaim: {
      metadata: { name, namespace, uid, ...marks, ownerReferences: withoutAnchor(metadata) },
      spec,
    },
  };
}

/** `claims` are those to snapshot in place of frontends, by KubeVirt's name for each volume. */
export function plainContent(
  content: VirtualMachineSnapshotContent,
  vm: VirtualMachine,
  claims: Map<string, Claim>,
): VirtualMachineSnapshotContent {
  const others = (content.spec.volumeBackups ?? [])
    .filter(({ volumeName }) => !claims.has(volumeName))
    .map((backup) => ({
      ...backupOf(content, backup.volumeName, backup.persistentVolumeClaim),
      volumeSnapshotName: backup.volumeSnapshotName,
    }));
  const volumeBackups = [...others, ...[...claims].map(([name, claim]) => backupOf(content, name, claim))];
  const plain = asPlainVm(vm);
  const metadata = { ...plain.metadata, ownerReferences: withoutAnchor(plain.metadata) };
  return { ...content, spec: { ...content.spec, source: { virtualMachine: { ...plain, metadata } }, volumeBackups } };
}

/** Whether this write is the one in which KubeVirt gives a VM the spec and the claims of a snapshot. */
export const isRestoreOf = (incoming: VirtualMachine, stored: VirtualMachine): boolean =>
  stored.status?.restoreInProgress !== undefined &&
  incoming.metadata.annotations?.[LAST_RESTORE] !== stored.metadata.annotations?.[LAST_RESTORE];

/** It is held until DRBD has its new claims. Whatever it wrote to them before would be missing from a failover. */
export function restoredVm(incoming: VirtualMachine, stored: VirtualMachine): VirtualMachine {
  const plain = structuredClone(incoming);
  copyAllMarks(stored, plain);
  delete plain.metadata.annotations?.[ANNOTATIONS.original];
  const before = originalOf(stored);
  const isUnchanged = ({ name, claim }: { name: string; claim: string }): boolean =>
    before?.volumes.some((volume) => volume.name === name && claimOf(volume) === claim) ?? false;
  const kept = plainDisksOf(plain).filter(isUnchanged);
  const result = held(
    onFrontends(
      plain,
      kept.map(({ name }) => name),
      before?.pinned,
      before?.mobility,
    ),
    'Restart',
  );
  const original = originalOf(result);
  if (original) saveOriginal(result, { ...original, renamedNetworks: before?.renamedNetworks });
  saveHold(result, { purpose: 'Restart', ...runPolicyOf(stored), restored: true });
  // KubeVirt refuses any other while it restores.
  setRunPolicy(result.spec, incoming.spec);
  return result;
}
