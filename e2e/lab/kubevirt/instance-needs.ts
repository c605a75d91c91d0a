// What a VMI needs before its guest can start.
import { keyOf, persistentVolumeClaims, serviceAccounts, type PersistentVolume } from '@site-recovery/kube';
import {
  claimDisksOf,
  declaresPersistentState,
  dependenciesOf,
  networkAttachmentDefinitions,
  networkReference,
  PERSISTENT_STATE_DISK,
  PERSISTENT_STATE_LABEL,
  secondaryNetworksOf,
  type ClaimDisk,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import type { ClusterView } from '../cluster-view.ts';
import type { GuestDisk } from '../machines/machines.ts';

export function indexStateClaims(view: ClusterView): void {
  view.claims.addIndex(PERSISTENT_STATE_LABEL, ({ metadata }) => {
    const name = metadata.labels?.[PERSISTENT_STATE_LABEL];
    return name && !metadata.deletionTimestamp ? keyOf({ ...metadata, name }) : undefined;
  });
}

/** The VMI's claims. One for TPM and EFI state is made, empty, if none carries the VM's label. */
export async function provideDisks(view: ClusterView, vmi: VirtualMachineInstance): Promise<ClaimDisk[]> {
  if (!declaresPersistentState(vmi.spec)) return claimDisksOf(vmi.spec);
  const { namespace, name, ownerReferences } = vmi.metadata;
  const labels = { [PERSISTENT_STATE_LABEL]: name };
  const state =
    view.claims.byIndex(PERSISTENT_STATE_LABEL, keyOf(vmi))[0] ??
    (await view.client.create(persistentVolumeClaims, {
      metadata: { namespace, generateName: `${PERSISTENT_STATE_LABEL}-${name}-`, labels, ownerReferences },
      spec: { accessModes: ['ReadWriteOnce'], volumeMode: 'Filesystem', resources: { requests: { storage: '10Mi' } } },
    }));
  return [...claimDisksOf(vmi.spec), { name: PERSISTENT_STATE_DISK, claim: state.metadata.name }];
}

/** Throws for the first Secret, ConfigMap, ServiceAccount or network that is missing. */
export async function checkDependencies(view: ClusterView, { metadata, spec }: VirtualMachineInstance): Promise<void> {
  const { client } = view;
  const { namespace } = metadata;
  const asVm = { metadata, spec: { template: { spec } } };
  for (const { kind, name, optional } of dependenciesOf(asVm)) {
    const target = { namespace, name };
    const cached = kind === 'Secret' ? view.secrets.get(target) : view.configMaps.get(target);
    const found = kind === 'ServiceAccount' ? await client.get(serviceAccounts, target) : cached;
    if (!found && !optional) throw new Error(`${kind} ${name} not found`);
  }
  for (const network of secondaryNetworksOf(asVm)) {
    const found = await client.get(networkAttachmentDefinitions, networkReference(network, namespace));
    if (!found) throw new Error(`NetworkAttachmentDefinition ${network} not found`);
  }
}

/** The disks that the guest writes to. TPM and EFI state counts only on a device, since the lab cannot copy it there. */
export function guestDisks({ spec }: VirtualMachineInstance, volumes: Map<string, PersistentVolume>): GuestDisk[] {
  const isReadOnly = (disk: string): boolean =>
    !!spec.domain.devices.disks?.find(({ name }) => name === disk)?.cdrom ||
    !!spec.volumes?.find(({ name }) => name === disk)?.persistentVolumeClaim?.readOnly;
  return [...volumes]
    .filter(([name, volume]) => !isReadOnly(name) && (name !== PERSISTENT_STATE_DISK || volume.spec?.local))
    .map(([name, volume]) => {
      const { csi, local } = volume.spec ?? {};
      return { name, source: csi ? { volume: csi.volumeHandle } : { path: local?.path ?? '' } };
    });
}
