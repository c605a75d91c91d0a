import { held, holdOf } from '@site-recovery/kubevirt';
import type { Facts } from '../facts.ts';
import type { Plan } from '../plan.ts';

/** The old source of an unplanned failover still runs its VM when it comes back. */
export function holdStandby({ replica: { site, vm, reachable } }: Facts): Plan {
  if (!reachable || !vm || holdOf(vm)?.purpose === 'Standby') return undefined;
  return { do: 'updateVm', site, vm, wanted: held(vm, 'Standby') };
}
