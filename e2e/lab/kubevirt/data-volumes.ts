import {
  keyOf,
  ownerReference,
  persistentVolumeClaims,
  type Cache,
  type PersistentVolumeClaim,
  type Stored,
} from '@site-recovery/kube';
import {
  dataVolumes,
  POPULATED_FOR_ANNOTATION,
  virtualMachines,
  type DataVolume,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { ClusterView } from '../cluster-view.ts';
import { waitsForConsumer } from '../pods/scheduler.ts';

const USABLE_PHASES = ['Succeeded', 'WaitForFirstConsumer'];

/** CDI, whose every import is blank and instant, and the part of KubeVirt that makes a VM's DataVolumes. */
export class DataVolumes {
  readonly cache: Cache<DataVolume>;

  constructor(private readonly view: ClusterView) {
    this.cache = view.cache(dataVolumes);
    view
      .controller('data-volumes', (key) => this.sync(key))
      .watch(this.cache)
      .watch(view.claims, (claim) => this.cache.get(claim.metadata) && keyOf(claim));
  }

  /** Creates those of the VM's templates, and adopts those that have no controller. Resolves to whether all are usable. */
  async provideFor(vm: VirtualMachine): Promise<boolean> {
    const { client } = this.view;
    const { namespace } = vm.metadata;
    let usable = true;
    for (const { metadata, spec } of vm.spec.dataVolumeTemplates ?? []) {
      const existing = this.cache.get({ namespace, name: metadata.name });
      const ownerReferences = [...(existing?.metadata.ownerReferences ?? []), ownerReference(virtualMachines, vm)];
      if (!existing) {
        await client.create(dataVolumes, { metadata: { ...metadata, namespace, ownerReferences }, spec });
      } else if (!existing.metadata.ownerReferences?.some(({ controller }) => controller)) {
        await client.patch(dataVolumes, existing.metadata, { metadata: { ownerReferences } });
      }
      usable &&= USABLE_PHASES.includes(existing?.status?.phase ?? '');
    }
    return usable;
  }

  private async sync(key: string): Promise<void> {
    const volume = this.cache.get(key);
    if (!volume || volume.metadata.deletionTimestamp) return;
    const claim = this.view.claims.get(key) ?? (await this.createClaim(volume));
    await this.view.client.updateStatus(dataVolumes, volume, { phase: await this.phaseOf(volume, claim) });
  }

  private createClaim(volume: Stored<DataVolume>): Promise<PersistentVolumeClaim> {
    const { namespace, name, labels } = volume.metadata;
    const { pvc, storage } = volume.spec;
    const fromProfile = { accessModes: ['ReadWriteOnce'], volumeMode: 'Block' };
    return this.view.client.create(persistentVolumeClaims, {
      metadata: { namespace, name, labels, ownerReferences: [ownerReference(dataVolumes, volume)] },
      spec: (pvc ?? { ...fromProfile, ...storage }) as PersistentVolumeClaim['spec'],
    });
  }

  private async phaseOf(volume: Stored<DataVolume>, claim: PersistentVolumeClaim): Promise<string> {
    const { ownerReferences: owners = [], annotations } = claim.metadata;
    if (!owners.some(({ uid }) => uid === volume.metadata.uid)) {
      // CDI leaves alone a claim that is not its own, unless it is marked as holding this DataVolume's data.
      if (annotations?.[POPULATED_FOR_ANNOTATION] !== volume.metadata.name) return volume.status?.phase ?? 'Pending';
      const ownerReferences = [...owners.filter(({ controller }) => !controller), ownerReference(dataVolumes, volume)];
      await this.view.client.patch(persistentVolumeClaims, claim.metadata, { metadata: { ownerReferences } });
    }
    if (claim.status?.phase === 'Bound') return 'Succeeded';
    return waitsForConsumer(this.view, claim) ? 'WaitForFirstConsumer' : 'Pending';
  }
}
