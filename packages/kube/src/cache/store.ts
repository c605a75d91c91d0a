/** Gives the values under which an object is found in one index. */
export type Indexer<T> = (object: T) => string | readonly string[] | undefined;

interface Index<T> {
  indexer: Indexer<T>;
  buckets: Map<string, Map<string, T>>;
}

/** Objects by key, and by any number of named indexes. */
export class IndexedStore<T> {
  private readonly byKey = new Map<string, T>();
  private readonly indexes = new Map<string, Index<T>>();

  get objects(): ReadonlyMap<string, T> {
    return this.byKey;
  }

  addIndex(name: string, indexer: Indexer<T>): void {
    const index = { indexer, buckets: new Map() };
    this.indexes.set(name, index);
    for (const [key, object] of this.byKey) link(index, key, object);
  }

  byIndex(name: string, value: string): T[] {
    return [...(this.bucket(name, value)?.values() ?? [])];
  }

  hasAny(name: string, value: string): boolean {
    return this.bucket(name, value) !== undefined;
  }

  /** Stores an object, or with undefined removes it. */
  set(key: string, object: T | undefined): void {
    const old = this.byKey.get(key);
    if (object) this.byKey.set(key, object);
    else this.byKey.delete(key);
    for (const index of this.indexes.values()) {
      if (old) unlink(index, key, old);
      if (object) link(index, key, object);
    }
  }

  private bucket(name: string, value: string): Map<string, T> | undefined {
    const index = this.indexes.get(name);
    if (!index) throw new Error(`there is no index named ${name}`);
    return index.buckets.get(value);
  }
}

function valuesOf<T>({ indexer }: Index<T>, object: T): readonly string[] {
  const values = indexer(object) ?? [];
  return typeof values === 'string' ? [values] : values;
}

function link<T>(index: Index<T>, key: string, object: T): void {
  for (const value of valuesOf(index, object)) {
    index.buckets.set(value, (index.buckets.get(value) ?? new Map<string, T>()).set(key, object));
  }
}

function unlink<T>(index: Index<T>, key: string, object: T): void {
  for (const value of valuesOf(index, object)) {
    const bucket = index.buckets.get(value);
    bucket?.delete(key);
    if (bucket?.size === 0) index.buckets.delete(value);
  }
}
