import type { KubeClient } from '../client/client.ts';
import type { WatchEvent } from '../client/options.ts';
import { isSelected } from '../client/selectors.ts';
import { apiVersionOf, keyOf, type ObjectName, type Resource, type Stored } from '../objects/types.ts';
import { Reflector, type ReflectorOptions } from './reflector.ts';
import { IndexedStore, type Indexer } from './store.ts';

export interface CacheOptions<T> extends ReflectorOptions {
  indexes?: Record<string, Indexer<Stored<T>>>;
  /** Trims each object before it is kept. */
  transform?: (object: Stored<T>) => Stored<T>;
  /** managedFields is dropped, but for the names of these managers. */
  keepsManager?: (manager: string) => boolean;
}

/** `object` is undefined for a deletion, and `old` for an addition. */
export type ChangeListener<T> = (object: Stored<T> | undefined, old: Stored<T> | undefined) => void;

const versionOf = (object: Stored<unknown>): number => Number(object.metadata.resourceVersion);

/** A live, indexed copy of one kind. It does nothing until `run`. Its objects are shared: never change them. */
export class Cache<T> {
  /** Resolves once the first list is in. */
  readonly synced: Promise<void>;
  readonly resource: Resource<T>;
  private readonly client: KubeClient;
  private readonly options: CacheOptions<T>;
  private readonly store = new IndexedStore<Stored<T>>();
  private readonly changeListeners = new Set<ChangeListener<T>>();
  private readonly healthListeners = new Set<(healthy: boolean) => void>();
  /** Our own writes that the watch has yet to reach, by key. */
  private readonly ahead = new Map<string, number>();
  /** Everything up to this resourceVersion has been seen. */
  private position = 0;
  private live = false;
  private listedOnce = false;
  private markSynced = (): void => {};

  constructor(client: KubeClient, resource: Resource<T>, options: NoInfer<CacheOptions<T>> = {}) {
    this.client = client;
    this.resource = resource;
    this.options = options;
    this.synced = new Promise((resolve) => (this.markSynced = resolve));
    for (const [name, indexer] of Object.entries(options.indexes ?? {})) this.addIndex(name, indexer);
  }

  get hasSynced(): boolean {
    return this.listedOnce;
  }

  /** Whether the watch is live. While it is not, the cache keeps what it last saw. */
  get healthy(): boolean {
    return this.live;
  }

  get size(): number {
    return this.store.objects.size;
  }

  /** Takes a name and namespace, or a key. */
  get(target: ObjectName | string): Stored<T> | undefined {
    if (typeof target === 'string') return this.store.objects.get(target);
    return this.store.objects.get(this.resource.namespaced ? keyOf(target) : target.name);
  }

  list(): Stored<T>[] {
    return [...this.store.objects.values()];
  }

  byIndex(index: string, value: string): Stored<T>[] {
    return this.store.byIndex(index, value);
  }

  /** Unlike `byIndex`, it costs the same however many there are. */
  hasAny(index: string, value: string): boolean {
    return this.store.hasAny(index, value);
  }

  addIndex(name: string, indexer: Indexer<Stored<T>>): void {
    // One odd object must not stop the watch for all the others.
    this.store.addIndex(name, (object) => this.guarded(`index ${name}`, () => indexer(object)));
  }

  /** Hears of every change from now on, until the returned function is called. */
  onChange(listener: ChangeListener<T>): () => void {
    this.changeListeners.add(listener);
    return () => this.changeListeners.delete(listener);
  }

  /** As `onChange`, but not for a change of only the status, labels or annotations. For kinds that have a generation. */
  onSpecChange(listener: ChangeListener<T>): () => void {
    return this.onChange((object, old) => {
      const [is, was] = [object?.metadata, old?.metadata];
      // After a gap in the watch, a namesake can take an object's place in one change.
      if (is?.generation !== was?.generation || is?.uid !== was?.uid) listener(object, old);
    });
  }

  onHealthChange(listener: (healthy: boolean) => void): () => void {
    this.healthListeners.add(listener);
    return () => this.healthListeners.delete(listener);
  }

  /** Takes in an object fresh from the server, unless the cache knows better. Writes by its own client need no call. */
  put(object: Stored<T>): void {
    const key = keyOf(object.metadata);
    const version = versionOf(object);
    // If the watch is past this version and the object is not here, it has been deleted since.
    if (!(version > Math.max(this.position, this.ahead.get(key) ?? 0))) return;
    this.ahead.set(key, version);
    if (!isSelected(object, this.options)) return this.set(key, undefined);
    const { apiVersion, kind, metadata } = object;
    this.set(key, structuredClone(this.options.metadataOnly ? ({ apiVersion, kind, metadata } as Stored<T>) : object));
  }

  /** Follows the API server until the signal aborts. It never rejects. */
  async run(signal: AbortSignal): Promise<void> {
    const reflector = new Reflector(this.client, this.resource, this.options, {
      // A list is a consistent read, so it holds every write that finished before it began.
      listing: () => this.ahead.clear(),
      listed: (items, resourceVersion) => this.replaceAll(items, Number(resourceVersion)),
      changed: (event) => this.applyEvent(event),
      healthy: (healthy) => this.setHealthy(healthy),
    });
    const stopObserving = this.client.observe({
      reconfigured: () => reflector.restart(),
      written: (resource, object) => {
        if (resource.plural !== this.resource.plural || apiVersionOf(resource) !== apiVersionOf(this.resource)) return;
        this.put(object as Stored<T>);
      },
    });
    await reflector.run(signal);
    stopObserving();
  }

  private applyEvent({ type, object }: WatchEvent<T>): void {
    this.position = versionOf(object);
    if (type === 'BOOKMARK') return this.forgetWritesUpTo(this.position);
    const key = keyOf(object.metadata);
    if (this.position < (this.ahead.get(key) ?? 0)) return;
    this.ahead.delete(key);
    this.set(key, type === 'DELETED' ? undefined : object);
  }

  private replaceAll(items: Stored<T>[], position: number): void {
    this.position = position;
    this.forgetWritesUpTo(position);
    const listed = new Map(items.map((item) => [keyOf(item.metadata), item]));
    // Listeners hear only once the whole list is in, so that none of them reads half of it.
    const notifications = [...new Set([...this.store.objects.keys(), ...listed.keys()])]
      .filter((key) => !this.ahead.has(key))
      .map((key) => this.keep(key, listed.get(key)));
    this.listedOnce = true;
    this.markSynced();
    for (const notify of notifications) notify?.();
  }

  private forgetWritesUpTo(position: number): void {
    for (const [key, version] of this.ahead) if (version <= position) this.ahead.delete(key);
  }

  private set(key: string, object: Stored<T> | undefined): void {
    this.keep(key, object)?.();
  }

  /** Stores a change, and returns the call that announces it. */
  private keep(key: string, incoming: Stored<T> | undefined): (() => void) | undefined {
    const old = this.store.objects.get(key);
    const [was, is] = [old?.metadata, incoming?.metadata];
    if (was?.resourceVersion === is?.resourceVersion && was?.uid === is?.uid) return undefined;
    const managers = is?.managedFields?.filter(({ manager = '' }) => this.options.keepsManager?.(manager)) ?? [];
    if (is) is.managedFields = managers.length > 0 ? managers.map(({ manager }) => ({ manager })) : undefined;
    const object = incoming && (this.guarded('transform', () => this.options.transform?.(incoming)) ?? incoming);
    this.store.set(key, object);
    return () => {
      for (const listener of this.changeListeners) this.guarded('listener', () => listener(object, old));
    };
  }

  private setHealthy(healthy: boolean): void {
    if (healthy === this.live) return;
    this.live = healthy;
    for (const listener of this.healthListeners) this.guarded('listener', () => listener(healthy));
  }

  private guarded<R>(what: string, call: () => R): R | undefined {
    try {
      return call();
    } catch (err) {
      this.options.log?.error({ err, resource: this.resource.plural }, `cache ${what} failed`);
      return undefined;
    }
  }
}
