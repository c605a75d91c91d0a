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
  private beganAt?: number;

  constructor(private readonly now = (): number => performance.now()) {}

  /** Call this when a copy loses its peer, and for each write that a frozen or stopped VM waits for. */
  noteMove(): void {
    const now = this.now();
    if (this.isQuiet) this.beganAt = undefined;
    this.moves.push(now);
    if (this.moves.length > MOVES_IN_A_RUSH) this.moves.shift();
    if (this.moves.length === MOVES_IN_A_RUSH && now - (this.moves[0] ?? 0) < WINDOW_MS) this.beganAt ??= now;
  }

  /** It lasts until the moves have stopped. Ending it when they slow down would let in the writes that slow them. */
  get isOn(): boolean {
    return this.beganAt !== undefined && !this.isQuiet && this.now() - this.beganAt < LONGEST_RUSH_MS;
  }

  private get isQuiet(): boolean {
    return this.now() - (this.moves.at(-1) ?? -Infinity) >= WINDOW_MS;
  }
}
