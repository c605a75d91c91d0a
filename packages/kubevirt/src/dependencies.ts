import { volumesOf } from './disks.ts';
import { MATCHER_FIELDS, resolvedMatcher } from './revisions.ts';
import { sidecarNeedsOf } from './sidecars.ts';
import type { NetworkAttachmentDefinition, VirtualMachine } from './types.ts';

export const DEPENDENCY_KINDS = ['Secret', 'ConfigMap', 'ServiceAccount', 'ControllerRevision'] as const;
export type DependencyKind = (typeof DEPENDENCY_KINDS)[number];

/** An object in the VM's namespace that it needs in order to start. */
export interface Dependency {
  kind: DependencyKind;
  name: string;
  /** The VM starts without it. */
  optional: boolean;
}

export function dependenciesOf(vm: VirtualMachine): Dependency[] {
  const { spec } = vm.spec.template;
  const found = new Map<string, Dependency>();
  const need = (kind: DependencyKind, name: string | undefined, optional = false): void => {
    const key = `${kind}/${name}`;
    if (name) found.set(key, { kind, name, optional: optional && (found.get(key)?.optional ?? true) });
  };
  for (const volume of volumesOf(vm)) {
    for (const cloudInit of [volume.cloudInitNoCloud, volume.cloudInitConfigDrive]) {
      need('Secret', cloudInit?.secretRef?.name);
      need('Secret', cloudInit?.networkDataSecretRef?.name);
    }
    need('Secret', volume.secret?.secretName, volume.secret?.optional);
    need('Secret', volume.sysprep?.secret?.name);
    need('Secret', volume.containerDisk?.imagePullSecret, true);
    need('ConfigMap', volume.configMap?.name, volume.configMap?.optional);
    need('ConfigMap', volume.sysprep?.configMap?.name);
    need('ServiceAccount', volume.serviceAccount?.serviceAccountName);
  }
  for (const { sshPublicKey, userPassword } of spec.accessCredentials ?? []) {
    need('Secret', (sshPublicKey ?? userPassword)?.source.secret?.secretName);
  }
  need('Secret', spec.domain.firmware?.kernelBoot?.container?.imagePullSecret, true);
  need('ServiceAccount', spec.serviceAccountName);
  for (const name of sidecarNeedsOf(vm, 'configMap')) need('ConfigMap', name);
  for (const field of MATCHER_FIELDS) need('ControllerRevision', resolvedMatcher(vm, field)?.revisionName);
  return [...found.values()];
}

/** Multus takes `name` or `namespace/name`. */
export function networkReference(networkName: string, vmNamespace: string): { namespace: string; name: string } {
  const [first = '', second] = networkName.split('/');
  return second === undefined ? { namespace: vmNamespace, name: first } : { namespace: first, name: second };
}

export const secondaryNetworksOf = (vm: VirtualMachine): string[] =>
  (vm.spec.template.spec.networks ?? []).flatMap(({ multus }) => (multus ? [multus.networkName] : []));

/** A namespace with this label gives its pods a user-defined network in place of the cluster's. It is set only at creation. */
export const PRIMARY_NETWORK_LABEL = 'k8s.ovn.org/primary-user-defined-network';

export function isPrimaryNetwork({ spec }: NetworkAttachmentDefinition): boolean {
  try {
    return (JSON.parse(spec?.config ?? '') as { role?: string } | null)?.role === 'primary';
  } catch {
    return false;
  }
}
