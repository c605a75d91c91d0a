// Puts a VM on the disks of a recovery point. Nothing is overwritten: each site's copy leaves DRBD with its claims kept,
// and a new one takes its place.
import { frontendClaimName, type DrbdResource, type DrbdVolume } from '@site-recovery/api';
import type { PointRecovery } from '@site-recovery/arbitration';
import { held, holdOf, isLive, PERSISTENT_STATE_LABEL } from '@site-recovery/kubevirt';
import { writeIfChanged } from '../disks/resource-spec.ts';
import { currentVolume } from '../disks/volumes.ts';
import { claimNamed, reportedVolume, type Facts, type Side } from '../facts.ts';
import { isReleasing } from '../disks/releasing.ts';
import { routine, type Plan } from '../plan.ts';
import { notReady } from '../restart/restart.ts';

function leave({ assessment }: Facts, side: Side, resource: DrbdResource): Plan {
  if (resource.metadata.deletionTimestamp) return isReleasing(side);
  if (assessment.setAside === side.site) return { do: 'setAside', site: side.site, resource };
  return routine('Recovering', `The copy on ${side.name} is set aside once its agent has parted from the other site.`);
}

/** The state's seed goes first, since KubeVirt would make blank state if it started the VM before its frontend is labelled. */
function unseeded({ active }: Facts, { metadata, spec: { volumes } }: DrbdResource): DrbdVolume[] {
  const state = volumes.find(({ persistentState }) => persistentState);
  const frontend = state && claimNamed(active, frontendClaimName(metadata.name, state.disk));
  const isStateInPlace = !state || frontend?.metadata.labels?.[PERSISTENT_STATE_LABEL] !== undefined;
  return volumes.map((volume) => (volume === state || isStateInPlace ? { ...volume, seed: undefined } : volume));
}

function bringUp(facts: Facts, resource: DrbdResource): Plan {
  const { active } = facts;
  const { volumes } = resource.spec;
  const write = (changed: DrbdVolume[]): Plan => writeIfChanged(active, { ...resource.spec, volumes: changed });
  if (volumes.some(({ attach }) => !attach)) {
    const measured = volumes.map((volume) => currentVolume(volume, facts));
    return (
      write(measured) ?? notReady(active, volumes) ?? write(volumes.map((volume) => ({ ...volume, attach: true })))
    );
  }
  const isUp =
    active.report?.writable && volumes.every(({ number }) => reportedVolume(active, number)?.disk === 'UpToDate');
  const waiting =
    notReady(active, volumes) ?? routine('Recovering', `DRBD is taking the restored disks on ${active.name}.`);
  return (isUp ? write(unseeded(facts, resource)) : undefined) ?? waiting;
}

/** For the active site, while the record names a point. */
export function nextRecoveryStep(facts: Facts, recovery: PointRecovery): Plan {
  const { active } = facts;
  const { site, vm, vmi, resource } = active;
  if (facts.assessment.record?.active !== site) return routine('Recovering', 'The record is being read.');
  if (resource?.spec.recoveryId === recovery.id && !resource.metadata.deletionTimestamp)
    return bringUp(facts, resource);
  if (vm && holdOf(vm)?.purpose !== 'Standby') return { do: 'updateVm', site, vm, wanted: held(vm, 'Standby') };
  if (isLive(vmi)) return routine('Recovering', `The VM is shutting down on ${active.name}.`);
  return resource ? leave(facts, active, resource) : { do: 'installPoint', site, recovery };
}

/** For the other site, afterwards. Once its copy has gone, it gets a new replica as at the first protection. */
export const leaveEstrangedReplica = (facts: Facts): Plan =>
  facts.replica.resource && leave(facts, facts.replica, facts.replica.resource);
