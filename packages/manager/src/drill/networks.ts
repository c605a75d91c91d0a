// Moves a copy from production's secondary networks to the isolated ones that the zone names for drills.
import { derivedName, type ClusterId, type Problem, type ProtectionZone } from '@site-recovery/api';
import { keyOf } from '@site-recovery/kube';
import { findNetworkMapping, networkReference, type NetworkAttachmentDefinition } from '@site-recovery/kubevirt';

type Mappings = ProtectionZone['spec']['mappings'];
type Reference = ReturnType<typeof networkReference>;

/** Multus lets a pod in any namespace use this one's networks, even with namespace isolation on. */
const SHARED_NAMESPACE = 'default';

/** `network` is the name that the standby on `site` uses. */
export function testNetworkOf(
  mappings: Mappings,
  site: ClusterId,
  network: string,
  vmNamespace: string,
): Reference | Problem {
  const test = findNetworkMapping(mappings, site, network, vmNamespace)?.test;
  if (!test) {
    const message = `network ${network} has no test mapping; add an isolated one to the zone's spec.mappings.networks`;
    return { reason: 'NoTestNetwork', message };
  }
  if (findNetworkMapping(mappings, site, test, vmNamespace)) {
    const message = `network ${network} has the test mapping ${test}, which is a production network; name an isolated one`;
    return { reason: 'NoTestNetwork', message };
  }
  return networkReference(test, vmNamespace);
}

export const isShared = (network: Reference): boolean => network.namespace === SHARED_NAMESPACE;

/** What a copy calls a test network. */
export const networkNameInSandbox = (network: Reference): string =>
  isShared(network) ? keyOf(network) : derivedName(network.namespace, network.name);

export function attachmentInSandbox(
  source: NetworkAttachmentDefinition,
  namespace: string,
  labels: Record<string, string>,
): NetworkAttachmentDefinition {
  const name = networkNameInSandbox(source.metadata);
  const resourceName = Object.entries(source.metadata.annotations ?? {}).filter(([key]) =>
    key.startsWith('k8s.v1.cni.cncf.io/'),
  );
  // OVN-Kubernetes insists that a config names the definition that holds it.
  const config = source.spec.config?.replace(/("netAttachDefName"\s*:\s*")[^"]*/g, `$1${keyOf({ namespace, name })}`);
  return { metadata: { namespace, name, labels, annotations: Object.fromEntries(resourceName) }, spec: { config } };
}
