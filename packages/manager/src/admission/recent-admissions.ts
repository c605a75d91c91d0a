import type { Resource } from '@site-recovery/api';
import { FACT_KEYS, type FactIndex, type Facts, type Judged } from '@site-recovery/rules';
import { INDEXED_KINDS } from './cached-view.ts';

/** Longer than a cache takes to notice a dead watch and list again. */
export const REMEMBER_MS = 5 * 60_000;

type Names = Map<string, Set<string>>;

/**
 * The names of what was admitted lately, and so may be stored but not yet cached. They only say where to look:
 * an admitted write can still fail, so nothing is refused until a live read has found the object.
 */
export class RecentAdmissions {
  private current: Names = new Map();
  private previous: Names = new Map();
  private currentSince: number;

  constructor(private readonly now: () => number = () => performance.now()) {
    this.currentSince = now();
  }

  note<T extends Judged>(kind: Resource<T>, object: T): void {
    this.forgetOldest();
    for (const index of Object.keys(INDEXED_KINDS) as FactIndex[]) {
      if (INDEXED_KINDS[index].kind === kind.kind) this.file(index, object as Facts[FactIndex]);
    }
  }

  namesAt(index: FactIndex, key: string): string[] {
    const slot = `${index} ${key}`;
    return [...(this.previous.get(slot) ?? []), ...(this.current.get(slot) ?? [])];
  }

  private file<Index extends FactIndex>(index: Index, object: Facts[Index]): void {
    for (const key of FACT_KEYS[index](object)) {
      const slot = `${index} ${key}`;
      this.current.set(slot, (this.current.get(slot) ?? new Set<string>()).add(object.metadata.name));
    }
  }

  private forgetOldest(): void {
    if (this.now() - this.currentSince < REMEMBER_MS) return;
    this.previous = this.current;
    this.current = new Map();
    this.currentSince = this.now();
  }
}
