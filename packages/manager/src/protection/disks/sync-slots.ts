/** Lets only so many VMs restart and sync at once, in the order in which they asked. */
export class SyncSlots {
  private readonly holders = new Set<string>();
  private readonly waiting = new Set<string>();
  private readonly limit: () => number;
  private readonly wake: (key: string) => void;

  constructor(limit: () => number, wake: (key: string) => void) {
    this.limit = limit;
    this.wake = wake;
  }

  /** Whether the key has a slot. If not, it is woken when it is given one. */
  ask(key: string): boolean {
    if (!this.holders.has(key)) this.waiting.add(key);
    this.grant(key);
    return this.holders.has(key);
  }

  /** For a sync that is under way already, which counts whether or not there is room. */
  keep(key: string): void {
    this.waiting.delete(key);
    this.holders.add(key);
  }

  release(key: string): void {
    this.waiting.delete(key);
    if (this.holders.delete(key)) this.grant();
  }

  private grant(asker?: string): void {
    for (const key of this.waiting) {
      if (this.holders.size >= this.limit()) return;
      this.keep(key);
      if (key !== asker) this.wake(key);
    }
  }
}
