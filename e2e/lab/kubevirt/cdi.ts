import {
  keyOf,
  ownerReference,
  persistentVolumeClaims,
  type PersistentVolumeClaim,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import type { ClusterView } from '../cluster-view.ts';
import { waitsForConsumer } from '../pods/scheduler.ts';
import { DATA_SOURCES, DATA_VOLUMES, type DataVolume } from './objects.ts';
import type { VirtView } from './virt-view.ts';

const POPULATED_FOR = 'cdi.kubevirt.io/storage.populatedFor';

/** CDI, whose every import and clone is blank and instant. */
export class Cdi {
  private readonly view: ClusterView;

  constructor(private readonly virt: VirtView) {
    this.view = virt.cluster;
    this.view
      .controller('data-volumes', (key) => this.sync(key))
      .watch(virt.dataVolumes)
      .watch(this.view.claims, (claim) => virt.dataVolumes.get(claim.metadata) && keyOf(claim));
  }

  private async sync(key: string): Promise<ReconcileResult> {
    const { client, claims } = this.view;
    const volume = this.virt.dataVolumes.get(key);
    if (!volume || volume.metadata.deletionTimestamp) return undefined;
    const { sourceRef } = volume.spec;
    const source = sourceRef && { namespace: volume.metadata.namespace, ...sourceRef };
    if (source && !claims.get(key) && !(await client.get(DATA_SOURCES, source))) return { requeueAfterMs: 500 };
    const claim = claims.get(key) ?? (await this.createClaim(volume));
    await client.updateStatus(DATA_VOLUMES, volume, { phase: await this.phaseOf(volume, claim) });
    return undefined;
  }

  private createClaim(volume: Stored<DataVolume>): Promise<PersistentVolumeClaim> {
    const { namespace, name, labels } = volume.metadata;
    const { pvc, storage } = volume.spec;
    const fromProfile = { accessModes: ['ReadWriteOnce'], volumeMode: 'Block' };
    return this.view.client.create(persistentVolumeClaims, {
      metadata: { namespace, name, labels, ownerReferences: [ownerReference(DATA_VOLUMES, volume)] },
      spec: pvc ?? { ...fromProfile, ...storage },
    });
  }

  private async phaseOf(volume: Stored<DataVolume>, claim: PersistentVolumeClaim): Promise<string> {
    const { ownerReferences: owners = [], annotations } = claim.metadata;
    if (!owners.some(({ uid }) => uid === volume.metadata.uid)) {
      // CDI leaves alone a claim that is not its own, unless it is marked as holding this DataVolume's data.
      if (annotations?.[POPULATED_FOR] !== volume.metadata.name) return volume.status?.phase ?? 'Pending';
      const ownerReferences = [...owners.filter(({ controller }) => !controller), ownerReference(DATA_VOLUMES, volume)];
      await this.view.client.patch(persistentVolumeClaims, claim.metadata, { metadata: { ownerReferences } });
    }
    if (claim.status?.phase === 'Bound') return 'Succeeded';
    return waitsForConsumer(this.view, claim) ? 'WaitForFirstConsumer' : 'Pending';
  }
}
