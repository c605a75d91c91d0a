// A namespace of OVN-Kubernetes can have a primary network in place of the pod network. Its sandbox gets a look-alike.
import { derivedName, type Problem } from '@site-recovery/api';
import { keyOf, namespaces, type Namespace } from '@site-recovery/kube';
import {
  isPrimaryNetwork,
  networkAttachmentDefinitions,
  PRIMARY_NETWORK_LABEL,
  type NetworkAttachmentDefinition,
} from '@site-recovery/kubevirt';
import type { Site } from '../sites/site.ts';
import { drillLabels, type Drill } from './names.ts';

const NAME_IN_SANDBOX = 'drill-primary';
const OVERLAYS = ['layer2', 'layer3'];

/** The addressing, and nothing that leads out of the overlay, such as a VLAN, a physical network or EVPN. */
const CARRIED_FIELDS = [
  'cniVersion',
  'type',
  'role',
  'topology',
  'mtu',
  'subnets',
  'excludeSubnets',
  'reservedSubnets',
  'infrastructureSubnets',
  'joinSubnet',
  'transitSubnet',
  'defaultGatewayIPs',
  'allowPersistentIPs',
];

type Config = Record<string, unknown> & { name?: string; topology?: string };

export interface PrimaryNetwork {
  config: Config;
}

export function primaryNetworkAmong(namespace: string, all: NetworkAttachmentDefinition[]): PrimaryNetwork | Problem {
  const refuse = (message: string): Problem => ({ reason: 'NoTestNetwork', message });
  const found = all.find(isPrimaryNetwork);
  if (!found) {
    return refuse(`namespace ${namespace} asks for a primary user-defined network, and has none; create it`);
  }
  const config = JSON.parse(found.spec.config ?? '') as Config;
  return config.type === 'ovn-k8s-cni-overlay' && OVERLAYS.includes(config.topology ?? '')
    ? { config }
    : refuse(
        `the primary network of namespace ${namespace} is no layer2 or layer3 overlay of OVN-Kubernetes, so it cannot be isolated`,
      );
}

/** Undefined for a namespace on the pod network. */
export async function primaryNetworkOf(
  { client }: Site,
  namespace: Namespace | undefined,
): Promise<PrimaryNetwork | Problem | undefined> {
  if (namespace?.metadata.labels?.[PRIMARY_NETWORK_LABEL] === undefined) return undefined;
  const { name } = namespace.metadata;
  return primaryNetworkAmong(name, await client.list(networkAttachmentDefinitions, { namespace: name }));
}

export async function primaryNetworkProblem(site: Site, name: string): Promise<Problem | undefined> {
  const found = await primaryNetworkOf(site, await site.client.get(namespaces, { name }));
  return found && 'reason' in found ? found : undefined;
}

/** A network is known by the name in its config, so sandboxes share one just where their namespaces do. */
export function primaryNetworkInSandbox(
  drill: Drill,
  namespace: string,
  { config }: PrimaryNetwork,
): NetworkAttachmentDefinition {
  const metadata = { namespace, name: NAME_IN_SANDBOX, labels: drillLabels(drill) };
  const own = {
    ...Object.fromEntries(Object.entries(config).filter(([field]) => CARRIED_FIELDS.includes(field))),
    name: derivedName('drill', config.name ?? '', drill.metadata.uid ?? ''),
    netAttachDefName: keyOf(metadata),
  };
  return { metadata, spec: { config: JSON.stringify(own) } };
}

/** A ClusterUserDefinedNetwork may select the sandbox as well. */
export async function refuseForeignPrimary({ client }: Site, namespace: string): Promise<void> {
  if ((await client.get(namespaces, { name: namespace }))?.metadata.labels?.[PRIMARY_NETWORK_LABEL] === undefined)
    return;
  const foreign = (await client.list(networkAttachmentDefinitions, { namespace })).find(
    (each) => each.metadata.name !== NAME_IN_SANDBOX && isPrimaryNetwork(each),
  );
  if (!foreign) return;
  throw new Error(
    `the sandbox was given the primary network ${keyOf(foreign)}, which may be production's; narrow the namespaceSelector of its ClusterUserDefinedNetwork`,
  );
}
