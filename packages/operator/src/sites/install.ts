// What the operator puts on a workload cluster that its zone has claimed.
import {
  AGENT_LEASE_SELECTOR,
  crdOf,
  kindsServedOn,
  SYSTEM_NAMESPACE,
  type Problem,
  type ProtectionZone,
  type ZoneCluster,
} from '@site-recovery/api';
import { leases, pods, secrets } from '@site-recovery/kube';
import {
  agentDaemonSet,
  controlPlaneService,
  guardPolicies,
  guardRegistrations,
  PEER_KEY_SECRET,
  secretOf,
  selectorOf,
  textsOf,
  webhookServiceOf,
  workloadDeployment,
  type Manifest,
} from '@site-recovery/manifests';
import { keepCertificate, removeCertificate, type CertificateTarget } from '../certificates/keeper.ts';
import type { OperatorContext } from '../context.ts';
import type { SiteConnection } from './connection.ts';
import { revokeManagerTokens } from './manager-token.ts';
import { controlPlaneProblem, nodeProblems } from './readiness.ts';

export interface Site {
  zone: ProtectionZone;
  cluster: ZoneCluster;
  connection: SiteConnection;
}

export interface Installation {
  controlPlane?: Problem;
  nodes: Problem[];
}

const namespace = SYSTEM_NAMESPACE;
const PEER_KEY = { namespace, name: PEER_KEY_SECRET.name };
const AGENT_LEASES = { namespace, labelSelector: AGENT_LEASE_SELECTOR };

const peerKeySecret = (key: string): Manifest => secretOf(PEER_KEY, { [PEER_KEY_SECRET.key]: key });

export const installedPeerKey = async ({ client }: SiteConnection): Promise<string | undefined> =>
  textsOf(await client.get(secrets, PEER_KEY))[PEER_KEY_SECRET.key];

function certificateOf({ settings, program }: OperatorContext, { zone, cluster, connection }: Site): CertificateTarget {
  const service = webhookServiceOf('workload', namespace, settings);
  return {
    deployer: connection.deployer,
    settings,
    log: program.log,
    namespace,
    labels: { zone_namespace: zone.metadata.namespace, site: cluster.clusterID },
    registrations: (caBundle) => guardRegistrations({ service, caBundle }),
  };
}

export async function install(context: OperatorContext, site: Site, peerKey: string): Promise<Installation> {
  const { settings } = context;
  const { deployer, client } = site.connection;
  const prerequisites: Manifest[] = [
    ...kindsServedOn('workload').map(crdOf),
    peerKeySecret(peerKey),
    controlPlaneService('workload', namespace, settings),
  ];
  for (const object of prerequisites) await deployer.converge(object);
  await deployer.converge(agentDaemonSet(settings, site.cluster));
  await keepCertificate(certificateOf(context, site));
  const deployment = await deployer.converge(workloadDeployment(settings, site.cluster));
  if (settings.webhook.enabled) for (const policy of guardPolicies()) await deployer.converge(policy);
  else await deployer.remove(...guardPolicies());
  const [controlPlane, agents, heartbeats] = await Promise.all([
    controlPlaneProblem(client, 'workload', deployment),
    client.list(pods, { namespace, labelSelector: selectorOf('agent') }),
    client.list(leases, AGENT_LEASES),
  ]);
  return { controlPlane, nodes: nodeProblems(agents, heartbeats) };
}

/** Leaves the CRD and the accounts, which `tsrctl uninstall` removes. */
export async function uninstall(context: OperatorContext, site: Site): Promise<void> {
  const { settings } = context;
  const { deployer, client } = site.connection;
  const certificate = certificateOf(context, site);
  await deployer.remove(
    ...certificate.registrations(),
    ...guardPolicies(),
    workloadDeployment(settings, site.cluster),
    agentDaemonSet(settings, site.cluster),
    controlPlaneService('workload', namespace, settings),
    peerKeySecret(''),
  );
  await removeCertificate(certificate);
  await revokeManagerTokens(client);
  for (const { metadata } of await client.list(leases, AGENT_LEASES)) await client.delete(leases, metadata);
}
