// What placement reads afresh, and only in the rare states that need it.
import { metadataClaimName } from '@site-recovery/api';
import { nodes, persistentVolumes, type KubeClient, type Node } from '@site-recovery/kube';
import { isLive, virtualMachineInstances } from '@site-recovery/kubevirt';
import { launchersOf, named, type Facts } from './facts.ts';
import { isAwayFromVm } from './following.ts';
import { awaitsConversion } from './frontends.ts';

type LookedUp = 'node' | 'nodeNamed' | 'heldVolumes' | 'hasInstance';
type Cached = Omit<Facts, LookedUp>;

/** A node that is missing counts as fenced, so the cache's word is not enough. */
async function missingNodes(client: KubeClient, facts: Cached, cached: Facts['nodeNamed']): Promise<Node[]> {
  const { placement, visits = [] } = facts.resource.status ?? {};
  const names = [
    placement?.node,
    ...visits.map(({ node }) => node),
    ...launchersOf(facts).map(({ spec }) => spec?.nodeName),
  ];
  const missing = new Set(names.flatMap((name) => (name && !cached(name) ? name : [])));
  return (await Promise.all([...missing].map((name) => client.get(nodes, { name })))).filter(
    (node) => node !== undefined,
  );
}

async function heldVolumesOf(client: KubeClient, { resource, claims }: Cached): Promise<Facts['heldVolumes']> {
  const names = resource.spec.volumes
    .flatMap(({ disk, backingClaim }) => [backingClaim, metadataClaimName(resource.metadata.name, disk)])
    .flatMap((claim) => named(claims, claim)?.spec?.volumeName ?? []);
  const volumes = await Promise.all(names.map((name) => client.get(persistentVolumes, { name })));
  return volumes.filter((volume) => volume !== undefined);
}

export async function completeFacts(client: KubeClient, facts: Cached, cachedNode: Facts['nodeNamed']): Promise<Facts> {
  const { resource } = facts;
  const fetched = await missingNodes(client, facts, cachedNode);
  const nodeNamed = (name: string): Node | undefined => cachedNode(name) ?? named(fetched, name);
  const mayConvert = awaitsConversion(resource) && launchersOf(facts).length === 0;
  return {
    ...facts,
    nodeNamed,
    node: nodeNamed(resource.status?.placement?.node ?? ''),
    heldVolumes: isAwayFromVm({ ...facts, nodeNamed }) ? await heldVolumesOf(client, facts) : [],
    hasInstance: mayConvert && isLive(await client.get(virtualMachineInstances, resource.metadata)),
  };
}
