// What a drill makes is named and labelled after its UID, so a restarted manager finds it and two drills never meet.
import { API_GROUP, derivedName, LABELS, PRODUCT, type TestFailover } from '@site-recovery/api';

export type Drill = Pick<TestFailover, 'metadata'>;

const uidOf = (drill: Drill): string => drill.metadata.uid ?? '';

export const drillSelector = (drill: Drill): Record<string, string> => ({ [LABELS.drill]: uidOf(drill) });

export const drillLabels = (drill: Drill): Record<string, string> => ({
  [LABELS.partOf]: PRODUCT,
  ...drillSelector(drill),
});

const nameIn = (drill: Drill, ...parts: string[]): string => derivedName('drill', ...parts, uidOf(drill).slice(0, 8));

export const sandboxName = (drill: Drill, sourceNamespace: string): string => nameIn(drill, sourceNamespace);

/** Names a disk's snapshot, and its snapshot and claim in the sandbox. */
export const diskCopyName = (drill: Drill, vmName: string, disk: string): string => nameIn(drill, vmName, disk);

/** Names the claim that a copy's TPM and EFI state is unpacked into, and the pod that does it. */
export const stateName = (drill: Drill, vmName: string): string => nameIn(drill, vmName, '', 'state');

export const blankName = (drill: Drill, claim: string): string => nameIn(drill, claim, '', 'blank');

export const groupSnapshotName = (drill: Drill, vmName: string): string => nameIn(drill, vmName);

export const contentName = (sandbox: string, snapshot: string): string => derivedName(sandbox, snapshot);

/** A group snapshot selects its claims by label. Each drill has a key of its own, since two may run at once. */
export const groupSnapshotLabel = (drill: Drill): string => `drill.${API_GROUP}/${uidOf(drill)}`;
