// What virt-handler decides and reports of migrations.
import type { Pod, Stored } from '@site-recovery/kube';
import type { GuestDisk } from '../../machines/machines.ts';
import { MIGRATE_ANNOTATION } from '../../options.ts';
import type { Verdicts } from '../conditions.ts';
import { claimBehind, type Vmi, type VmiStatus } from '../objects.ts';
import type { VirtView } from '../virt-view.ts';
import type { Domain } from './domain.ts';

const MIGRATE_MS = 200;

export function migratability({ cluster }: VirtView, { metadata, spec }: Vmi): Verdicts[string] {
  const isShared = (name: string): boolean =>
    cluster.claims.get({ ...metadata, name })?.spec?.accessModes?.includes('ReadWriteMany') ?? false;
  const single = (spec.volumes ?? []).flatMap((volume) => claimBehind(volume) ?? []).find((name) => !isShared(name));
  if (single) return { status: 'False', reason: 'DisksNotLiveMigratable', message: `PVC ${single} is not shared` };
  const isOnPodNetwork = (name: string): boolean => spec.networks?.some((net) => net.name === name && net.pod) ?? false;
  return spec.domain.devices.interfaces?.some(({ name, bridge }) => bridge && isOnPodNetwork(name))
    ? { status: 'False', reason: 'InterfaceNotLiveMigratable', message: 'the pod network is bridged' }
    : { status: 'True' };
}

export interface Target {
  /** While it runs, on a node that has power. */
  pod: Stored<Pod> | undefined;
  disks(pod: Stored<Pod>): GuestDisk[];
}

/** Takes up the migration that virt-controller has handed over, if there is one. */
export function tendMigration(vmi: Vmi, domain: Domain, target: Target): void {
  const state = vmi.status?.migrationState;
  if (!state) return;
  const isOff = !target.pod || state.failed === true || state.abortRequested === true || domain.isEnding;
  const isNew = domain.arrival?.state.migrationUid !== state.migrationUid;
  if (isNew && !state.completed)
    domain.beginMigration(state, target.pod && !isOff ? target.disks(target.pod) : undefined);
  if (isOff) domain.arrival?.abort();
  else domain.arrival?.advance(Number(vmi.metadata.annotations?.[MIGRATE_ANNOTATION] ?? MIGRATE_MS));
}

export function withMigration(status: VmiStatus, { arrival }: Domain): VmiStatus {
  const { migrationState: known } = status;
  if (!arrival || known?.migrationUid !== arrival.state.migrationUid || known.completed) return status;
  const abortStatus =
    known.abortRequested && arrival.isOver ? (arrival.hasArrived ? 'Failed' : 'Succeeded') : undefined;
  const migrationState = { ...known, ...arrival.progress, abortStatus };
  if (!arrival.hasArrived) return { ...status, migrationState };
  // Processors that were added to the spec come with the new launcher.
  const conditions = status.conditions?.filter(({ type }) => type !== 'HotVCPUChange');
  return { ...status, migrationState, conditions, nodeName: known.targetNode, evacuationNodeName: undefined };
}
