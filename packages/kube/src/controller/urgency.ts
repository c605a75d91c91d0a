/** Fewer urgent steps than this are over before other work could slow them. */
const STEPS_OF_A_BURST = 20;
const BURST_ENDS_AFTER_MS = 500;
/** Low work never stops altogether, so urgent work that waits for some of it cannot starve it. */
const TRICKLE_MS = 250;
const GATHERS_LONGER_BY = 5;

/**
 * Priority orders one queue, but all the queues of a process share its core and its API servers. So while urgent steps
 * come in a burst, low work only trickles.
 */
export class Urgency {
  private steps = 0;
  private endsAt = -Infinity;

  /** Call it for progress, never for a retry or a poll. `nextWithinMs` is for a burst that has longer pauses. */
  noteStep(nextWithinMs = 0): void {
    this.steps = this.isFresh ? this.steps + 1 : 1;
    this.endsAt = performance.now() + Math.max(BURST_ENDS_AFTER_MS, nextWithinMs);
  }

  /** How long a queue waits between two pieces of low work. */
  get lowWorkGapMs(): number {
    return this.isInBurst ? TRICKLE_MS : 0;
  }

  /** How long to gather changes for a summary of many objects, which a trickle would not slow down. */
  gatherMs(usualMs: number): number {
    return this.isInBurst ? GATHERS_LONGER_BY * usualMs : usualMs;
  }

  private get isInBurst(): boolean {
    return this.isFresh && this.steps >= STEPS_OF_A_BURST;
  }

  private get isFresh(): boolean {
    return performance.now() < this.endsAt;
  }
}

export const urgency = new Urgency();
