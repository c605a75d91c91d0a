import { volumesOf } from './disks.ts';
import type { Matcher, VirtualMachine } from './types.ts';

export const DEPENDENCY_KINDS = ['Secret', 'ConfigMap', 'ServiceAccount', 'ControllerRevision'] as const;
export type DependencyKind = (typeof DEPENDENCY_KINDS)[number];

/** An object in the VM's namespace that it needs in order to start. */
export interface Dependency {
  kind: DependencyKind;
  name: string;
  /** The VM starts without it. */
  optional: boolean;
}

export const MATCHER_FIELDS = ['instancetype', 'preference'] as const;
export type MatcherField = (typeof MATCHER_FIELDS)[number];

/** Newer KubeVirt releases name the revision, and any inferred name, only in the VM's status. */
export function resolvedMatcher(vm: VirtualMachine, field: MatcherField): Matcher | undefined {
  const declared = vm.spec[field];
  if (!declared) return undefined;
  const seen = vm.status?.[`${field}Ref`];
  const name = declared.name ?? seen?.name;
  const kind = declared.kind ?? (declared.name === undefined ? seen?.kind : undefined);
  const revisionName = declared.revisionName ?? (seen?.name === name ? seen?.controllerRevisionRef?.name : undefined);
  return { ...(name && { name }), ...(kind && { kind }), ...(revisionName && { revisionName }) };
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
