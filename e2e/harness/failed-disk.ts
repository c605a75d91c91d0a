import { drbdResources } from '@site-recovery/api';
import { keyOf } from '@site-recovery/kube';
import type { SiteName } from '../lab/options.ts';
import type { VmName } from '../lab/sample-vm.ts';
import type { RunningLab } from './running-lab.ts';

export interface BackingClaim {
  site: SiteName;
  claim: string;
}

/** The first disk of a protected VM, on a site or else on the one where the VM belongs. */
export async function firstDiskOf(lab: RunningLab, vm: VmName, on?: SiteName): Promise<BackingClaim> {
  const copies = await Promise.all([lab.cluster1, lab.cluster2].map((site) => site.get(drbdResources, vm)));
  const [latest] = copies.flatMap((copy) => copy?.spec.record ?? []).sort((a, b) => b.epoch - a.epoch);
  const site = on ?? latest?.active;
  const volume = copies.find((copy) => copy?.spec.site === site)?.spec.volumes[0];
  if (!site || !volume) throw new Error(`${keyOf(vm)} is not a protected VM${on ? ` on ${on}` : ''}`);
  return { site, claim: `${vm.namespace}/${volume.backingClaim}` };
}
