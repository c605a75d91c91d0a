// What a VM needs on a site, and that we cannot make for it.
import {
  keyOf,
  nodeObjection,
  persistentVolumeClaims,
  priorityClasses,
  type KubeObject,
  type Node,
  type Resource,
} from '@site-recovery/kube';
import type { Problem } from '@site-recovery/api';
import {
  dependenciesOf,
  isPrimaryNetwork,
  launcherNodeSelector,
  MACHINE_TYPE_PREFIX,
  networkAttachmentDefinitions,
  networkReference,
  PRIMARY_NETWORK_LABEL,
  secondaryNetworksOf,
  sidecarNeedsOf,
  translationFrom,
  volumesOf,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { Catalog, Catalogs } from '../catalog.ts';
import type { Facts } from '../facts.ts';
import { chosenMetadataClass } from '../disks/volumes.ts';

export const dependencyIsMissing = ({ kind, name }: { kind: string; name: string }, site: string): Problem => ({
  reason: 'DependencyMissing',
  message: `${kind} ${name}, which the VM needs in order to start, does not exist on ${site}. Create it, or remove it from the VM.`,
});

export async function missingDependencies(catalog: Catalog, vm: VirtualMachine): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const dependency of dependenciesOf(vm).filter(({ optional }) => !optional)) {
    const target = { namespace: vm.metadata.namespace, name: dependency.name };
    const found = await catalog.find(catalog.dependencies[dependency.kind], target);
    if (!found) problems.push(dependencyIsMissing(dependency, catalog.site.name));
  }
  return problems;
}

/** A network's definition describes one site's wiring, so it is never copied. */
async function missingNetworks({ zone, active }: Facts, target: Catalog, vm: VirtualMachine): Promise<Problem[]> {
  const { namespace } = vm.metadata;
  const translation = translationFrom(active.site, zone.spec.mappings);
  const problems: Problem[] = [];
  for (const network of secondaryNetworksOf(vm)) {
    const reference = networkReference(translation.network(network, namespace), namespace);
    if (await target.find(target.networks, reference)) continue;
    problems.push({
      reason: 'NetworkMissing',
      message: `NetworkAttachmentDefinition ${keyOf(reference)} does not exist on ${target.site.name}. Create it, or map network ${network} in the zone's spec.mappings.networks.`,
    });
  }
  return problems;
}

/** Without one, no pod starts in a namespace that has the label. With no label, the VM would be on the wrong network. */
async function missingPrimaryNetwork(source: Catalog, target: Catalog, vm: VirtualMachine): Promise<Problem[]> {
  const { namespace } = vm.metadata;
  const asksForOne = async (catalog: Catalog): Promise<boolean> =>
    (await catalog.find(catalog.namespaces, { name: namespace }))?.metadata.labels?.[PRIMARY_NETWORK_LABEL] !==
    undefined;
  const isLabelled = await asksForOne(target);
  if (!isLabelled && !(await asksForOne(source))) return [];
  const networks = isLabelled ? await target.site.client.list(networkAttachmentDefinitions, { namespace }) : [];
  if (networks.some(isPrimaryNetwork)) return [];
  const advice = isLabelled
    ? 'Create a UserDefinedNetwork with the role Primary in it'
    : `Create the namespace there with the label ${PRIMARY_NETWORK_LABEL}, which cannot be added later, and then its UserDefinedNetwork`;
  const message = `Namespace ${namespace} has no primary user-defined network on ${target.site.name}, and the VM needs one. ${advice}.`;
  return [{ reason: 'NetworkMissing', message }];
}

export async function missingMetadataClasses(facts: Facts, catalogs: Catalogs): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const side of [facts.active, facts.replica]) {
    const name = chosenMetadataClass(facts, side);
    if (!name || (await catalogs[side.site].hasStorageClass(name))) continue;
    const message = `StorageClass ${name}, for DRBD's metadata, does not exist on ${side.name}. Create it, map it in the zone's spec.mappings.storageClasses, or change drbdMetadataConfig.storageClassName.`;
    problems.push({ reason: 'StorageClassMissing', message });
  }
  return problems;
}

/** What is never copied, and so is for the user to provide on the other site. */
export async function missingOnTarget(facts: Facts, catalogs: Catalogs, vm: VirtualMachine): Promise<Problem[]> {
  const target = catalogs[facts.replica.site];
  const { client, name: site } = target.site;
  const baseImages = volumesOf(vm).map(({ ephemeral }) => ephemeral?.persistentVolumeClaim?.claimName);
  const needs: [Resource<KubeObject>, string | undefined][] = [
    [priorityClasses, vm.spec.template.spec.priorityClassName],
    ...[...baseImages, ...sidecarNeedsOf(vm, 'pvc')].map((claim): (typeof needs)[number] => [
      persistentVolumeClaims,
      claim,
    ]),
  ];
  const problems = [
    ...(await missingNetworks(facts, target, vm)),
    ...(await missingPrimaryNetwork(catalogs[facts.active.site], target, vm)),
  ];
  for (const [resource, name] of needs) {
    if (name && !(await client.get(resource, { namespace: vm.metadata.namespace, name })))
      problems.push(dependencyIsMissing({ kind: resource.kind, name }, site));
  }
  return problems;
}

/** Without mobility, the VM can start only on the node that has its copy. */
export function unfitNode(
  { replica, instancetype }: Facts,
  { nodes, site: { heartbeats } }: Catalog,
  vm: VirtualMachine,
): Problem[] {
  const { resource, name: site } = replica;
  const node = nodes.get(resource?.status?.placement?.node ?? '');
  if (!node) return [];
  const { domain, affinity, tolerations } = vm.spec.template.spec;
  const objectionOf = (candidate: Node): string | undefined => {
    const nodeSelector = launcherNodeSelector(vm, instancetype);
    const listsMachineTypes = Object.keys(candidate.metadata.labels ?? {}).some((key) =>
      key.startsWith(MACHINE_TYPE_PREFIX),
    );
    if (listsMachineTypes && domain.machine?.type) nodeSelector[MACHINE_TYPE_PREFIX + domain.machine.type] = 'true';
    return nodeObjection(candidate, { nodeSelector, nodeAffinity: affinity?.nodeAffinity, tolerations });
  };
  const cause = objectionOf(node);
  const mayRoam = resource?.status?.mobility !== undefined;
  const fits = (other: Node): boolean => heartbeats.isLive(other.metadata.name) && !objectionOf(other);
  if (!cause || (mayRoam && nodes.list().some(fits))) return [];
  const advice = mayRoam
    ? 'there, and no other node with an agent fits it. Fix one of them'
    : 'there. Fix the node, or drain it so that the copy moves';
  const message = `Node ${node.metadata.name}, which holds the copy on ${site}, ${cause}, so the VM could not start ${advice}.`;
  return [{ reason: 'NodeUnfit', message }];
}
