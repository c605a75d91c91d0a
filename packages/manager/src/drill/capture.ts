// Snapshots one VM's replica, at one instant where the storage or the guest allows it.
import { vmId, vmKey, type DrillVm } from '@site-recovery/api';
import {
  ignoreAlreadyExists,
  isConditionTrue,
  keyOf,
  objectPath,
  persistentVolumeClaims,
  type PersistentVolumeClaim,
} from '@site-recovery/kube';
import {
  isRunning,
  isLive,
  virtualMachineInstances,
  volumeGroupSnapshots,
  volumeSnapshots,
} from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';
import { freezeDeadline } from './decide.ts';
import { replicatedVolumes } from './member.ts';
import { diskCopyName, drillLabels, drillSelector, groupSnapshotLabel, groupSnapshotName } from './names.ts';
import { timeOf } from './progress.ts';
import type { DrillRun } from './run.ts';
import { groupClassFor, groupSnapshotVersion, readClaim, snapshotClassFor, type Storage } from './storage.ts';

const GUEST_CALL_TIMEOUT_MS = 5000;

const instanceActions = { ...virtualMachineInstances, group: 'subresources.kubevirt.io' };

const tellGuest = (site: Site, vm: DrillVm, action: 'freeze' | 'unfreeze', body?: object): Promise<string> =>
  site.client.requestText('PUT', objectPath(instanceActions, vm, action), { body, timeoutMs: GUEST_CALL_TIMEOUT_MS });

/** Records the freeze in `vm`, and resolves to whether it took hold. */
async function freeze({ source, freezeMs }: DrillRun, vm: DrillVm): Promise<boolean> {
  const vmi = source.vmis.get(vmKey(vm));
  const hasAgent = isRunning(vmi) && isConditionTrue(vmi?.status?.conditions, 'AgentConnected');
  // Someone else's freeze, such as a backup's, is not ours to end.
  if (freezeMs === 0 || !hasAgent || vmi?.status?.fsFreezeStatus || vm.frozenAt) return false;
  // A call that gets no answer may still have frozen the guest.
  vm.frozenAt = timeOf(Date.now());
  const frozen = tellGuest(source, vm, 'freeze', { unfreezeTimeout: `${freezeMs / 1000}s` });
  return frozen.then(
    () => true,
    () => false,
  );
}

export async function thaw({ source, freezeMs }: DrillRun, vm: DrillVm): Promise<void> {
  const deadline = freezeDeadline(vm, freezeMs);
  try {
    await tellGuest(source, vm, 'unfreeze');
  } catch (error) {
    if (Date.now() < deadline && isLive(source.vmis.get(vmKey(vm)))) throw error;
  }
  vm.thawedAt = timeOf(Date.now());
}

async function snapshotAsGroup(
  { drill, target }: DrillRun,
  vm: DrillVm,
  claims: PersistentVolumeClaim[],
  version: string,
  className: string,
): Promise<void> {
  const matchLabels = { [groupSnapshotLabel(drill)]: vmId(vm) };
  for (const { metadata } of claims)
    await target.client.patch(persistentVolumeClaims, metadata, { metadata: { labels: matchLabels } });
  const metadata = { namespace: vm.namespace, name: groupSnapshotName(drill, vm.name), labels: drillLabels(drill) };
  const spec = { source: { selector: { matchLabels } }, volumeGroupSnapshotClassName: className };
  await target.client.create(volumeGroupSnapshots(version), { metadata, spec }).catch(ignoreAlreadyExists);
}

/** What the storage says of the group snapshots that it has not taken, by their keys. They have no members to say it. */
export async function groupSnapshotErrors({ drill, target }: DrillRun): Promise<Map<string, string | undefined>> {
  const isAwaited = ({ state, consistency }: DrillVm): boolean =>
    state === 'Snapshotting' && consistency === 'GroupSnapshot';
  const version = drill.status?.virtualMachines?.some(isAwaited) && (await groupSnapshotVersion(target));
  const groups = version
    ? await target.client.list(volumeGroupSnapshots(version), { labelSelector: drillSelector(drill) })
    : [];
  return new Map(groups.map(({ metadata, status }) => [keyOf(metadata), status?.error?.message]));
}

/** Resolves to how the disks are held to one instant. */
export async function capture(run: DrillRun, vm: DrillVm, storage: Storage): Promise<DrillVm['consistency']> {
  const { drill, target } = run;
  const { namespace } = vm;
  const disks = await Promise.all(
    replicatedVolumes(target, vm).map(async ({ disk, backingClaim }) => ({
      disk,
      claim: await readClaim(target, { namespace, name: backingClaim }),
    })),
  );
  if (disks.length === 0) throw new Error(`${target.name} has no replica of ${vmKey(vm)}`);
  const claims = disks.map(({ claim }) => claim);
  const groupClass = disks.length > 1 ? groupClassFor(storage, claims) : undefined;
  if (groupClass && storage.groupVersion) {
    await snapshotAsGroup(run, vm, claims, storage.groupVersion, groupClass);
    return 'GroupSnapshot';
  }

  const snapshots = disks.map(({ disk, claim }) => {
    const className = snapshotClassFor(storage, claim);
    if (typeof className !== 'string') throw new Error(className.message);
    return {
      metadata: { namespace, name: diskCopyName(drill, vm.name, disk), labels: drillLabels(drill) },
      spec: { source: { persistentVolumeClaimName: claim.metadata.name }, volumeSnapshotClassName: className },
    };
  });
  const isFrozen = disks.length > 1 && (await freeze(run, vm));
  const created = await Promise.all(
    snapshots.map((snapshot) => target.client.create(volumeSnapshots, snapshot).catch(ignoreAlreadyExists)),
  );
  if (disks.length === 1) return 'SingleDisk';
  // A snapshot that is left from an interrupted attempt was not taken under this freeze.
  return isFrozen && created.every(Boolean) ? 'GuestFreeze' : 'PerDisk';
}
