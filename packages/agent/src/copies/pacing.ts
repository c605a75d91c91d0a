import type { Problem } from '@site-recovery/api';

const FIRST_REST_MS = 100;
const LONGEST_REST_MS = 10_000;
const FORGOTTEN_AFTER_MS = 10_000;
/** These wait for a VM to close its disks, and a failover waits for them. */
const LONGEST_DEMOTION_REST_MS = 400;
/** A step that fails for less time than this is not worth a status write. */
const PATIENCE_MS = 3000;
const DEMOTION_PATIENCE_MS = 60_000;

const isDemotion = (step: string): boolean => step === 'demote' || step === 'stepDown';

interface Setback {
  problem: Problem;
  tries: number;
  since: number;
  restsUntil: number;
}

/** Spaces out the steps of one copy that fail, and tells which of them to report. */
export class Pacing {
  private readonly setbacks = new Map<string, Setback>();

  /** Returns whether it is worth a warning: it is the first in a row, and not a VM's late close. */
  failed(step: string, problem: Problem, now: number): boolean {
    const last = this.setbacks.get(step);
    const { tries = 0, since = now } = last && now - last.restsUntil < FORGOTTEN_AFTER_MS ? last : {};
    const restMs = Math.min(FIRST_REST_MS * 2 ** tries, isDemotion(step) ? LONGEST_DEMOTION_REST_MS : LONGEST_REST_MS);
    this.setbacks.set(step, { problem, tries: tries + 1, since, restsUntil: now + restMs });
    return tries === 0 && !isDemotion(step);
  }

  forget(step: string): void {
    this.setbacks.delete(step);
  }

  isResting(step: string, now: number): boolean {
    return (this.setbacks.get(step)?.restsUntil ?? 0) > now;
  }

  /** When the first of these steps may be tried again. */
  nextTryAt(steps: Iterable<string>): number {
    return Math.min(...[...steps].map((step) => this.setbacks.get(step)?.restsUntil ?? Infinity));
  }

  /** The problem of the first of these steps that has been failing for a while. */
  problemOf(steps: Iterable<string>, now: number): Problem | undefined {
    for (const step of steps) {
      const { since = now, tries = 0, problem } = this.setbacks.get(step) ?? {};
      if (tries > 2 && now - since >= (isDemotion(step) ? DEMOTION_PATIENCE_MS : PATIENCE_MS)) return problem;
    }
    return undefined;
  }
}
