// What a VM needs on a site, and that we cannot make for it.
import {
  keyOf,
  nodeObjection,
  persistentVolumeClaims,
  priorityClasses,
  type KubeObject,
  type Resource,
} from '@site-recovery/kube';
import type { Problem } from '@site-recovery/api';
import {
  dependenciesOf,
  networkReference,
  secondaryNetworksOf,
  translationFrom,
  volumesOf,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import type { Catalog } from '../catalog.ts';
import type { Facts, Side } from '../facts.ts';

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

/** What is never copied, and so is for the user to provide on the other site. */
export async function missingOnTarget(facts: Facts, target: Catalog, vm: VirtualMachine): Promise<Problem[]> {
  const { client, name: site } = target.site;
  const needs: [Resource<KubeObject>, string | undefined][] = [
    [priorityClasses, vm.spec.template.spec.priorityClassName],
    ...volumesOf(vm).map(({ ephemeral }): (typeof needs)[number] => [
      persistentVolumeClaims,
      ephemeral?.persistentVolumeClaim?.claimName,
    ]),
  ];
  const problems = await missingNetworks(facts, target, vm);
  for (const [resource, name] of needs) {
    if (name && !(await client.get(resource, { namespace: vm.metadata.namespace, name })))
      problems.push(dependencyIsMissing({ kind: resource.kind, name }, site));
  }
  return problems;
}

/** The VM can start only on the node that has its copy. */
export function unfitNode({ resource, name: site }: Side, { nodes }: Catalog, vm: VirtualMachine): Problem[] {
  const node = nodes.get(resource?.status?.placement?.node ?? '');
  if (!node) return [];
  const { nodeSelector, affinity, tolerations } = vm.spec.template.spec;
  const cause = nodeObjection(node, { nodeSelector, nodeAffinity: affinity?.nodeAffinity, tolerations });
  if (!cause) return [];
  const message = `Node ${node.metadata.name}, which holds the copy on ${site}, ${cause}, so the VM could not start there. Fix the node, or drain it so that the copy moves.`;
  return [{ reason: 'NodeUnfit', message }];
}
