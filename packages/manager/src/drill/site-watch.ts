import { LABELS, type DrillVm } from '@site-recovery/api';
import { keyOf, pods, type Cache, type Pod, type Stored } from '@site-recovery/kube';
import {
  virtualMachineInstances,
  virtualMachines,
  volumeSnapshots,
  type VirtualMachine,
  type VirtualMachineInstance,
  type VolumeSnapshot,
} from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';
import { diskCopyName, groupSnapshotName, type Drill } from './names.ts';

const FIRST_LIST_MS = 10_000;

/** What drills have made on a site. It is set up by the first drill there, since a site need not have snapshots at all. */
export class SiteWatch {
  readonly vms: Cache<VirtualMachine>;
  readonly vmis: Cache<VirtualMachineInstance>;
  readonly pods: Cache<Pod>;
  /** All of them: the members of a group snapshot carry no label of ours. */
  private readonly snapshots: Cache<VolumeSnapshot>;
  private readonly since = Date.now();

  constructor(site: Site, onChange: () => void) {
    const labelSelector = LABELS.drill;
    this.vms = site.cache(virtualMachines, { labelSelector });
    this.vmis = site.cache(virtualMachineInstances, { labelSelector });
    this.pods = site.cache(pods, { labelSelector });
    this.snapshots = site.cache(volumeSnapshots, {
      indexes: {
        claim: ({ metadata: { namespace }, spec }) =>
          keyOf({ namespace, name: spec.source.persistentVolumeClaimName ?? '' }),
      },
    });
    for (const cache of [...this.caches, site.resources]) cache.onChange(onChange);
  }

  /** An empty cache of a manager that has just started must not be taken for a sandbox in which nothing is ready. */
  get isWarmingUp(): boolean {
    return Date.now() - this.since < FIRST_LIST_MS && !this.caches.every(({ hasSynced }) => hasSynced);
  }

  snapshotOf(
    drill: Drill,
    vm: DrillVm,
    volume: { disk: string; backingClaim: string },
  ): Stored<VolumeSnapshot> | undefined {
    const [own, group] = [diskCopyName(drill, vm.name, volume.disk), groupSnapshotName(drill, vm.name)];
    return this.snapshots
      .byIndex('claim', keyOf({ namespace: vm.namespace, name: volume.backingClaim }))
      .find(({ metadata }) => metadata.name === own || metadata.ownerReferences?.some(({ name }) => name === group));
  }

  private get caches(): Pick<Cache<unknown>, 'hasSynced' | 'onChange'>[] {
    return [this.vms, this.vmis, this.pods, this.snapshots];
  }
}
