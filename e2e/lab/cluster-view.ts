import {
  Cache,
  configMaps,
  Controller,
  nodes,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  secrets,
  services,
  storageClasses,
  type CacheOptions,
  type ConfigMap,
  type ControllerOptions,
  type KubeClient,
  type Logger,
  type Node,
  type PersistentVolume,
  type PersistentVolumeClaim,
  type Pod,
  type Resource,
  type Secret,
  type Service,
  type StorageClass,
} from '@site-recovery/kube';
import type { ClusterName } from './options.ts';

/** What the stand-ins of one cluster share. They run until the lab's daemon ends. */
export class ClusterView {
  readonly nodes: Cache<Node>;
  readonly pods: Cache<Pod>;
  readonly claims: Cache<PersistentVolumeClaim>;
  readonly volumes: Cache<PersistentVolume>;
  readonly classes: Cache<StorageClass>;
  readonly services: Cache<Service>;
  readonly secrets: Cache<Secret>;
  readonly configMaps: Cache<ConfigMap>;
  private readonly firstLists: Promise<void>[] = [];

  constructor(
    readonly name: ClusterName,
    readonly client: KubeClient,
    readonly log: Logger,
  ) {
    this.nodes = this.cache(nodes);
    this.pods = this.cache(pods, {
      indexes: { waitingForNode: ({ spec }) => (spec?.nodeName ? undefined : 'true') },
    });
    this.claims = this.cache(persistentVolumeClaims);
    this.volumes = this.cache(persistentVolumes);
    this.classes = this.cache(storageClasses);
    this.services = this.cache(services, { indexes: { address: ({ spec }) => spec?.clusterIP } });
    this.secrets = this.cache(secrets);
    this.configMaps = this.cache(configMaps);
  }

  cache<T>(resource: Resource<T>, options: NoInfer<CacheOptions<T>> = {}): Cache<T> {
    const cache = new Cache(this.client, resource, { log: this.log, watchSeconds: 600, ...options });
    this.firstLists.push(cache.synced);
    void cache.run(new AbortController().signal);
    return cache;
  }

  /** Starts once the caches made so far have synced. */
  controller(name: string, reconcile: ControllerOptions['reconcile'], concurrency = 8): Controller {
    const controller = new Controller({ name, log: this.log, reconcile, concurrency, maxBackoffMs: 1000 });
    void Promise.all(this.firstLists).then(() => controller.run(new AbortController().signal));
    return controller;
  }
}
