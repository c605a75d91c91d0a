// What protecting and unprotecting do to VMs.
import {
  findCluster,
  LABELS,
  vmKey,
  type ProtectionGroup,
  type ProtectionRequest,
  type ProtectionZone,
  type RecoveryPoint,
} from '@site-recovery/api';
import { someOf } from '@site-recovery/rules';

const vmsIn = (requests: ProtectionRequest[]): string[] => requests.map(({ spec }) => vmKey(spec.virtualMachine));

export const effectOfProtecting = (restartPolicy: string | undefined): string =>
  `Each ${restartPolicy === 'Manual' ? 'waits until you stop it' : 'restarts once'}, to move onto replicated disks.`;

export function effectOfUnprotecting(requests: ProtectionRequest[]): string {
  const manual = vmsIn(requests.filter(({ spec }) => spec.restartPolicy === 'Manual'));
  const wait =
    manual.length > 0 ? ` With restartPolicy: Manual, that waits until you stop the VM: ${someOf(manual)}.` : '';
  return `Each restarts once on its plain disks where it is active now, and can no longer fail over.${wait}`;
}

export function groupsHeldBack(requests: ProtectionRequest[], groups: ProtectionGroup[]): string[] {
  const leaving = new Set(vmsIn(requests));
  return groups.flatMap(({ metadata, spec }) => {
    const listed = (spec.virtualMachines ?? []).map(vmKey).filter((vm) => leaving.has(vm));
    return listed.length > 0
      ? `group ${metadata.name} cannot fail over until you take ${someOf(listed)} out of it; tsrctl retire does both`
      : [];
  });
}

export function whatStays(
  zone: ProtectionZone,
  requests: ProtectionRequest[],
  allPoints: RecoveryPoint[],
): { warnings: string[]; notes: string[] } {
  const leaving = new Set(vmsIn(requests));
  const moved = vmsIn(
    requests.filter(
      ({ spec, status }) =>
        status?.activeCluster && status.activeCluster !== findCluster(zone, spec.sourceCluster)?.name,
    ),
  );
  const policies = [...new Set(requests.flatMap(({ metadata }) => metadata.labels?.[LABELS.policy] ?? []))];
  const points = allPoints.filter(({ status }) => status?.virtualMachines?.some((vm) => leaving.has(vmKey(vm))));
  const pointNames = (areOfResyncs: boolean): string[] =>
    points.flatMap(({ metadata, status }) =>
      (status?.trigger === 'BeforeResync') === areOfResyncs ? metadata.name : [],
    );
  const about = (names: string[], say: (some: string) => string): string[] =>
    names.length > 0 ? [say(someOf(names))] : [];
  return {
    warnings: [
      ...about(
        moved,
        (vms) => `the original of ${vms} stays on its first site, halted and on stale disks; delete it there`,
      ),
      ...about(
        policies,
        (names) =>
          `ProtectionPolicy ${names} protects a VM again for as long as it matches; remove the VM's label first`,
      ),
    ],
    notes: [
      ...about(
        pointNames(false),
        (names) =>
          `These RecoveryPoints stay, with their snapshots, until you delete them: ${names}. Recovering from one takes protecting its VMs again.`,
      ),
      ...about(
        pointNames(true),
        (names) =>
          `These RecoveryPoints are from before a resync, and are deleted with their replica's claims: ${names}.`,
      ),
    ],
  };
}
