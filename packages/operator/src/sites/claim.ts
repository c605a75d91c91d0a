import { API_GROUP, type ClusterId, type Problem, type ProtectionZone } from '@site-recovery/api';
import { keyOf, leases, microTime, type KubeClient, type Lease } from '@site-recovery/kube';
import { CLAIM_LEASE, PRODUCT_LABELS } from '@site-recovery/manifests';

const SLOT = `${API_GROUP}/cluster-id`;
/** The UIDs of the zones that have held the claim under this name, the present one first. */
const HOLDERS = `${API_GROUP}/zone-uids`;
const MOST_HOLDERS_KEPT = 16;

/** `inherited`: held by an earlier zone of the same name, as after the TSR-Manager cluster was rebuilt. */
export type ClaimState = 'free' | 'held' | 'inherited' | Problem;

const holdersOf = (claim: Lease | undefined): string[] => claim?.metadata.annotations?.[HOLDERS]?.split(',') ?? [];

const taken = (message: string): Problem => ({ reason: 'ClusterAlreadyClaimed', message });

/** A claim never expires: a zone whose manager is down still has its VMs there. */
export function claimStateOf(claim: Lease | undefined, zone: ProtectionZone, site: ClusterId): ClaimState {
  const holder = claim?.spec?.holderIdentity;
  if (!claim || !holder) return 'free';
  if (holder !== keyOf(zone)) {
    return taken(
      `it is leased to ProtectionZone ${holder}, and a cluster belongs to one zone at a time. ` +
        'Delete that zone or, if it is gone for good, run tsrctl uninstall against the cluster',
    );
  }
  const slot = claim.metadata.annotations?.[SLOT];
  if (slot && slot !== site)
    return taken(`it is leased to ${holder} as ${slot}, not as ${site}. Swap the two kubeconfigs`);
  const rank = holdersOf(claim).indexOf(zone.metadata.uid ?? '');
  if (rank < 0) return 'inherited';
  // Taking it back would leave two managers to fight over the VMs.
  return rank === 0
    ? 'held'
    : taken(`a newer ProtectionZone ${holder}, on another TSR-Manager cluster, has adopted it. Use that one`);
}

/** Conditional on `seen`, so that of two zones that race, one gets a conflict. */
export async function takeClaim(
  client: KubeClient,
  seen: Lease | undefined,
  zone: ProtectionZone,
  site: ClusterId,
): Promise<void> {
  const holders = [zone.metadata.uid, ...holdersOf(seen)].slice(0, MOST_HOLDERS_KEPT).join();
  const claim = {
    metadata: {
      ...CLAIM_LEASE,
      resourceVersion: seen?.metadata.resourceVersion,
      labels: PRODUCT_LABELS,
      annotations: { [SLOT]: site, [HOLDERS]: holders },
    },
    spec: { holderIdentity: keyOf(zone), acquireTime: microTime() },
  };
  await (seen ? client.replace(leases, claim) : client.create(leases, claim));
}
