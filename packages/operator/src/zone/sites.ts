// Takes a zone's two clusters from examination, through the claim, to a running installation.
import { randomBytes } from 'node:crypto';
import type { Problem, ProtectionZone } from '@site-recovery/api';
import { errorMessage, isAlreadyExists, isConflict, isUnreachable } from '@site-recovery/kube';
import type { OperatorContext } from '../context.ts';
import { ForeignObject } from '../deployer.ts';
import { takeClaim } from '../sites/claim.ts';
import type { SiteConnections } from '../sites/connection.ts';
import { examine, refuseDuplicates, type Examination, type FitSite } from '../sites/examine.ts';
import { install, installedPeerKey, type Installation } from '../sites/install.ts';
import { managerKubeconfig, managerTokenName, revokeManagerTokens } from '../sites/manager-token.ts';
import { keep, recall } from './secret-backup.ts';
import { storeSiteCredentials } from './manager.ts';

/** `installation` is set once the zone holds the cluster. */
export type SiteState = Examination & { installation?: Installation };

type Claimable = Examination & FitSite;

const NO_TOKEN_YET: Problem = {
  reason: 'TokenNotIssued',
  message: "it has not issued the manager's token yet. If that lasts, check its controller manager",
};

/**
 * The clusters that the zone may hold, in the order to claim them. One order for all zones means that two rivals never
 * get one each. A free cluster is taken only if the other is fit too; one that is ours is kept whatever the other does.
 */
export function claimable(sites: Examination[]): Claimable[] {
  const isWhole = sites.every(({ state }) => state === 'fit' || state === 'abandoned');
  return sites
    .filter((site): site is Claimable => site.state === 'fit' && (isWhole || site.claimState !== 'free'))
    .sort((a, b) => (a.uid < b.uid ? -1 : 1));
}

/** A lost race is thrown, to be tried again. Anything else is for the zone's status. */
export function deploymentProblem(error: unknown): Problem {
  if (isConflict(error) || isAlreadyExists(error)) throw error;
  return {
    reason: error instanceof ForeignObject ? 'ForeignObject' : 'DeploymentFailed',
    message: errorMessage(error),
  };
}

/** A rebuilt TSR-Manager cluster takes the key from the sites, so that replication goes on undisturbed. */
async function settlePeerKey(context: OperatorContext, zone: ProtectionZone, held: Claimable[]): Promise<string> {
  const kept = await recall(context, zone);
  const peerKey =
    kept.peerKey ||
    (await Promise.all(held.map(({ connection }) => installedPeerKey(connection)))).find(Boolean) ||
    randomBytes(32).toString('hex');
  const kubeconfigs = held.map(({ cluster, connection }) => [cluster.clusterID, connection.kubeconfig] as const);
  await keep(context, zone, { ...kept, peerKey, ...Object.fromEntries(kubeconfigs) });
  return peerKey;
}

async function installOn(
  context: OperatorContext,
  zone: ProtectionZone,
  site: Claimable,
  peerKey: string,
): Promise<Installation & { kubeconfig?: string }> {
  let kubeconfig: string | undefined;
  try {
    // First, so that a fault in the rest cannot keep the manager from a failover.
    kubeconfig = await managerKubeconfig(zone, site.connection);
    const { controlPlane, nodes } = await install(context, { zone, ...site }, peerKey);
    return { kubeconfig, nodes, controlPlane: controlPlane ?? (kubeconfig ? undefined : NO_TOKEN_YET) };
  } catch (error) {
    return { kubeconfig, nodes: [], controlPlane: deploymentProblem(error) };
  }
}

async function convergeSites(
  context: OperatorContext,
  connections: SiteConnections,
  zone: ProtectionZone,
): Promise<SiteState[]> {
  const examined = await Promise.all(zone.spec.clusters.map((cluster) => examine(connections, zone, cluster)));
  const sites = refuseDuplicates(zone, examined);
  const held = claimable(sites);
  if (held.length === 0) return sites;
  for (const { claimState, connection, claim, cluster } of held) {
    if (claimState !== 'held') await takeClaim(connection.client, claim, zone, cluster.clusterID);
  }
  const peerKey = await settlePeerKey(context, zone, held);
  const installed = await Promise.all(
    held.map(async (site) => ({ site, ...(await installOn(context, zone, site, peerKey)) })),
  );

  const issued = installed.flatMap(({ site, kubeconfig }) => (kubeconfig ? [{ ...site, kubeconfig }] : []));
  const kubeconfigs = Object.fromEntries(issued.map(({ cluster, kubeconfig }) => [cluster.clusterID, kubeconfig]));
  // Earlier tokens go one pass after the manager was given its new one.
  if (await storeSiteCredentials(context, zone.metadata.namespace, kubeconfigs)) {
    const revocations = issued.map(({ connection }) =>
      revokeManagerTokens(connection.client, managerTokenName(zone, connection)),
    );
    // A site that has just fallen silent shows in the next pass, which also tries again.
    await Promise.all(revocations).catch((error: unknown) => {
      if (!isUnreachable(error)) throw error;
    });
  }
  return sites.map((site) => {
    const found = installed.find((each) => each.site === site);
    return { ...site, installation: found && { controlPlane: found.controlPlane, nodes: found.nodes } };
  });
}

/** A pass that began before a rotation may have met its token revoked, so what it found is not reported. */
export async function reconcileSites(
  context: OperatorContext,
  connections: SiteConnections,
  zone: ProtectionZone,
): Promise<SiteState[]> {
  const { namespace } = zone.metadata;
  const credentials = (): string =>
    zone.spec.clusters
      .map(
        ({ kubeconfigSecretRef: { name = '' } }) => context.secrets.get({ namespace, name })?.metadata.resourceVersion,
      )
      .join();
  const before = credentials();
  const sites = await convergeSites(context, connections, zone);
  return credentials() === before ? sites : convergeSites(context, connections, zone);
}
