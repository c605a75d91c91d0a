import { findCluster, type Override } from '@site-recovery/api';
import { fitTo, type VirtualMachine } from '@site-recovery/kubevirt';
import type { Facts } from './facts.ts';

export const overrideOf = ({ request, zone, replica }: Facts): Override | undefined =>
  request.spec.overrides?.find(({ cluster }) => findCluster(zone, cluster)?.clusterID === replica.site);

/** With its size and its node selector there. Its addresses are left alone. */
export function placedOnReplica(
  facts: Facts,
  vm: VirtualMachine,
): Pick<Facts, 'instancetype'> & { vm: VirtualMachine } {
  const there = fitTo({ site: facts.replica.site, override: overrideOf(facts) }, vm).vm;
  return {
    vm: there,
    instancetype: there.spec.instancetype?.name === vm.spec.instancetype?.name ? facts.instancetype : undefined,
  };
}
