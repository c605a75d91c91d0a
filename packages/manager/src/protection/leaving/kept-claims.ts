import { CLUSTER_IDS, MAX_KEPT_CLAIMS_LISTED, protectionZones } from '@site-recovery/api';
import { jsonEqual, keyOf } from '@site-recovery/kube';
import type { ManagerContext } from '../../context.ts';

/** Lists the sites' kept replicas in the zone's status, since their requests are gone. A silent site's stay listed. */
export function publishKeptClaims(context: ManagerContext): void {
  const { program, sites, statuses, zones } = context;
  const caches = CLUSTER_IDS.map((clusterID) => ({ clusterID, cache: sites[clusterID].keptClaims }));

  async function publish(): Promise<void> {
    const zone = context.zone();
    const listed = zone?.status?.keptClaims ?? [];
    const found = caches.flatMap(({ clusterID, cache }) => {
      if (!cache.healthy) return listed.filter((claim) => claim.clusterID === clusterID);
      return cache
        .list()
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .sort((a, b) => keyOf(a).localeCompare(keyOf(b)))
        .slice(0, MAX_KEPT_CLAIMS_LISTED)
        .map(({ metadata: { namespace = '', name } }) => ({ clusterID, namespace, name }));
    });
    if (!zone || jsonEqual(found, listed)) return;
    const status = { keptClaims: found.length > 0 ? found : null };
    await program.client.patch(protectionZones, zone.metadata, { status }, { subresource: 'status' });
  }

  const soon = (): void => statuses.submit('kept-claims', publish);
  zones.onChange(soon);
  for (const { cache } of caches) {
    cache.onChange(soon);
    cache.onHealthChange(soon);
  }
}
