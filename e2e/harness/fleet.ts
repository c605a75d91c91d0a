// Many VMs at once, for the benchmark and the chaos runs.
import { protectionRequests, type ProtectionRequest } from '@site-recovery/api';
import { Cache, type KubeClient, type Resource } from '@site-recovery/kube';

/** Calls `work` for each item, with at most `limit` calls in flight. */
export async function inFlight<T>(
  limit: number,
  items: Iterable<T>,
  work: (item: T) => Promise<unknown>,
): Promise<void> {
  const queue = [...items].values();
  const worker = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: limit }, worker));
}

/** Resolves to a live copy of a kind, which is far cheaper than polling a thousand objects. */
export async function follow<T>(client: KubeClient, resource: Resource<T>, signal: AbortSignal): Promise<Cache<T>> {
  const cache = new Cache(client, resource, { watchSeconds: 600 });
  void cache.run(signal);
  await cache.synced;
  return cache;
}

/** What keeps a VM from failing over without loss, or undefined if nothing does. */
export function unrest({ metadata, status }: ProtectionRequest): string | undefined {
  const isInSync = status?.sites?.every(({ state }) => state === 'UpToDate') && !status.record?.grant;
  const ready = status?.conditions?.find(({ type }) => type === 'Ready');
  if (status?.phase === 'Protected' && ready?.status === 'True' && isInSync && !metadata.deletionTimestamp)
    return undefined;
  const state = [status?.phase, metadata.deletionTimestamp && 'deleting', ready?.reason, ready?.message];
  return `${protectionRequests.kind} ${metadata.name}: ${state.filter(Boolean).join(', ')}`;
}
