import { keyOf, type Cache, type Pod, type Stored } from '@site-recovery/kube';
import type { ClusterView } from '../cluster-view.ts';
import { isFinished } from '../pods/pod-status.ts';
import { DATA_VOLUMES, STATE_LABEL, VMIS, type DataVolume, type Vm, type Vmi, type VmiManifest } from './objects.ts';

export const ROLE_LABEL = 'kubevirt.io';
export const POD_ROLES = { launcher: 'virt-launcher', attachment: 'hotplug-disk', handler: 'virt-handler' } as const;

export const roleOf = ({ metadata }: Pod): string | undefined => metadata.labels?.[ROLE_LABEL];

const ownerOf = ({ metadata }: Pod): { name: string; uid: string } | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

/** What all the parts of KubeVirt on one site look up. */
export class VirtView {
  readonly vmis: Cache<VmiManifest>;
  readonly dataVolumes: Cache<DataVolume>;

  constructor(readonly cluster: ClusterView) {
    this.vmis = cluster.cache(VMIS);
    this.dataVolumes = cluster.cache(DATA_VOLUMES);
    cluster.pods.addIndex('owner', (pod) => roleOf(pod) && ownerOf(pod)?.uid);
    cluster.claims.addIndex(STATE_LABEL, ({ metadata }) => {
      const name = metadata.labels?.[STATE_LABEL];
      return name && !metadata.deletionTimestamp ? keyOf({ ...metadata, name }) : undefined;
    });
  }

  /** A VMI owns its launcher, and the launcher owns the pods that hold its hot-plugged claims. */
  podsOf({ metadata }: Vmi | Stored<Pod>): Stored<Pod>[] {
    return this.cluster.pods.byIndex('owner', metadata.uid);
  }

  /** The one on the VMI's node. Migrations leave others behind. */
  currentLauncherOf(vmi: Vmi): Stored<Pod> | undefined {
    const { nodeName } = vmi.status ?? {};
    const candidates = this.podsOf(vmi).filter(({ spec }) => !nodeName || spec?.nodeName === nodeName);
    return candidates.find((pod) => !isFinished(pod)) ?? candidates[0];
  }

  vmiKeyOf(pod: Pod): string | undefined {
    const name = ownerOf(pod)?.name;
    const owner = name && keyOf({ ...pod.metadata, name });
    if (roleOf(pod) === POD_ROLES.launcher) return owner;
    const launcher = roleOf(pod) === POD_ROLES.attachment && owner ? this.cluster.pods.get(owner) : undefined;
    return launcher && roleOf(launcher) === POD_ROLES.launcher ? this.vmiKeyOf(launcher) : undefined;
  }

  /** The claim with a VM's TPM and EFI state. */
  stateClaimOf(vmi: Vm | Vmi): string | undefined {
    return this.cluster.claims.byIndex(STATE_LABEL, keyOf(vmi))[0]?.metadata.name;
  }
}
