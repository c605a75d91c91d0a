// Builds one VM's part of the sandbox. Every call can be repeated.
import type { DrillVm } from '@site-recovery/api';
import {
  ignoreAlreadyExists,
  keyOf,
  namespaces,
  networkPolicies,
  persistentVolumeClaims,
  type Resource,
} from '@site-recovery/kube';
import {
  claimDisksOf,
  dependenciesOf,
  networkAttachmentDefinitions,
  secondaryNetworksOf,
  virtualMachines,
  volumeSnapshotContents,
  volumeSnapshots,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import { DEPENDENCY_RESOURCES } from '../protection/catalog.ts';
import { replicatedVolumes, standbyOn } from './member.ts';
import { drillLabels, sandboxName } from './names.ts';
import { attachmentInSandbox, isShared, networkNameInSandbox, testNetworkOf } from './networks.ts';
import type { DrillRun } from './run.ts';
import { copyOf, isolationPolicy, restoredDisk, sandboxNamespace, type CopyParts } from './sandbox.ts';
import type { SiteWatch } from './site-watch.ts';
import { findClaim, readClaim } from './storage.ts';

const ensure = <T>({ target }: DrillRun, resource: Resource<T>, object: NoInfer<T>): Promise<unknown> =>
  target.client.create(resource, object).catch(ignoreAlreadyExists);

export async function createSandbox(run: DrillRun, sourceNamespace: string): Promise<void> {
  const namespace = sandboxNamespace(run.drill, sourceNamespace);
  await ensure(run, namespaces, namespace);
  await ensure(run, networkPolicies, isolationPolicy(run.drill, namespace.metadata.name));
}

async function copyDependencies(run: DrillRun, standby: VirtualMachine): Promise<void> {
  const { drill, target } = run;
  for (const { kind, name, optional } of dependenciesOf(standby)) {
    const [resource, source] = [DEPENDENCY_RESOURCES[kind], { name, namespace: standby.metadata.namespace }];
    const found = await target.client.get(resource, source);
    if (!found && optional) continue;
    if (!found) throw new Error(`${kind} ${keyOf(source)}, which the VM needs, is missing on ${target.name}`);
    const metadata = { name, namespace: sandboxName(drill, source.namespace), labels: drillLabels(drill) };
    // An account and its token are copied in name only, so a copy has none of production's rights.
    const isIdentity =
      kind === 'ServiceAccount' || ('type' in found && found.type === 'kubernetes.io/service-account-token');
    await ensure(run, resource, isIdentity ? { metadata } : { ...found, metadata });
  }
}

async function copyNetworks(run: DrillRun, standby: VirtualMachine): Promise<CopyParts['networks']> {
  const { drill, zone, target } = run;
  const { namespace } = standby.metadata;
  const networks = new Map<string, string>();
  for (const network of secondaryNetworksOf(standby)) {
    const test = testNetworkOf(zone.spec.mappings, target.id, network, namespace);
    if ('reason' in test) throw new Error(test.message);
    networks.set(network, networkNameInSandbox(test));
    if (isShared(test)) continue;
    const attachment = await target.client.get(networkAttachmentDefinitions, test);
    if (!attachment) throw new Error(`the test network ${keyOf(test)} is missing on ${target.name}`);
    await ensure(
      run,
      networkAttachmentDefinitions,
      attachmentInSandbox(attachment, sandboxName(drill, namespace), drillLabels(drill)),
    );
  }
  return networks;
}

async function restoreDisks(run: DrillRun, watch: SiteWatch, vm: DrillVm): Promise<Set<string>> {
  const { drill, target } = run;
  const volumes = replicatedVolumes(target, vm);
  for (const volume of volumes) {
    const name = watch.snapshotOf(drill, vm, volume)?.status?.boundVolumeSnapshotContentName;
    const content = name === undefined ? undefined : await target.client.get(volumeSnapshotContents, { name });
    if (!content?.status?.snapshotHandle) throw new Error(`disk ${volume.disk} has no snapshot`);
    const backing = await readClaim(target, { namespace: vm.namespace, name: volume.backingClaim });
    const restored = restoredDisk(drill, vm, { volume, backing, content });
    await ensure(run, volumeSnapshotContents, restored.content);
    await ensure(run, volumeSnapshots, restored.snapshot);
    await ensure(run, persistentVolumeClaims, restored.claim);
  }
  return new Set(volumes.map(({ disk }) => disk));
}

async function blankSizesOf(
  { target }: DrillRun,
  standby: VirtualMachine,
  restored: Set<string>,
): Promise<CopyParts['blankSizes']> {
  const sizes: CopyParts['blankSizes'] = new Map();
  for (const { name, claim } of claimDisksOf(standby.spec.template.spec).filter(({ name }) => !restored.has(name))) {
    const found = await findClaim(target, { namespace: standby.metadata.namespace, name: claim });
    const template = standby.spec.dataVolumeTemplates?.find(({ metadata }) => metadata.name === claim)?.spec;
    const size = (found?.spec ?? template?.storage ?? template?.pvc)?.resources?.requests?.storage;
    if (size === undefined) throw new Error(`the claim ${claim} of disk ${name} is missing on ${target.name}`);
    sizes.set(name, size);
  }
  return sizes;
}

/** Call it once the sandbox is isolated. */
export async function restore(run: DrillRun, watch: SiteWatch, vm: DrillVm): Promise<void> {
  const standby = standbyOn(run.target, vm);
  await copyDependencies(run, standby);
  const networks = await copyNetworks(run, standby);
  const restored = await restoreDisks(run, watch, vm);
  const blankSizes = await blankSizesOf(run, standby, restored);
  await ensure(run, virtualMachines, copyOf(run.drill, standby, { restored, blankSizes, networks }));
}
