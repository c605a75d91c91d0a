const WINDOW_MS = 1000;
const MOVES_IN_A_RUSH = 20;
const LONGEST_RUSH_MS = 60_000;

/** For a reconciler that stands back. */
export const AFTER_THE_RUSH = { requeueAfterMs: WINDOW_MS };

/**
 * Knows when many VMs are being thawed or moved at once. Writes that no VM waits for stand back meanwhile, which leaves
 * the API servers to those that are down, and merges a status that would have changed three times into one write.
 */
export class Rush {
  /** The times of the latest moves, oldest first. */
  private readonly moves: number[] = [];
  private beganAt = 0;

  constructor(private readonly now = (): number => performance.now()) {}

  /** Call this when a copy loses its peer, and for each write that a frozen or stopped VM waits for. */
  noteMove(): void {
    if (!this.isBusy) this.beganAt = this.now();
    this.moves.push(this.now());
    if (this.moves.length > MOVES_IN_A_RUSH) this.moves.shift();
  }

  get isOn(): boolean {
    return this.isBusy && this.now() - this.beganAt < LONGEST_RUSH_MS;
  }

  private get isBusy(): boolean {
    return this.moves.length === MOVES_IN_A_RUSH && this.now() - (this.moves[0] ?? 0) < WINDOW_MS;
  }
}
