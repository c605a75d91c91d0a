import { timestamp } from '@site-recovery/kube';
import type { Migration } from '../../machines/machines.ts';
import type { MigrationState } from '../objects.ts';

/** The handlers' part in one migration: from the target opening the disks until the guest has moved, or has not. */
export class Arrival {
  /** What the handlers have to add to the VMI's `migrationState`. */
  readonly progress: Partial<MigrationState> = {};
  private migration?: Migration;
  private startedAt?: number;
  private isMoving = false;

  constructor(
    readonly state: MigrationState,
    opening: Promise<Migration>,
    private readonly changed: () => void,
  ) {
    opening.then(
      (migration) => {
        this.migration = migration;
        if (this.isOver) return migration.abort();
        this.note({ targetNodeAddress: state.targetNode });
      },
      () => this.fail(),
    );
  }

  get isOver(): boolean {
    return this.progress.completed === true;
  }

  get hasArrived(): boolean {
    return this.isOver && !this.progress.failed;
  }

  /** Moves the guest once the migration has run for `durationMs`. */
  advance(durationMs: number): void {
    const { migration } = this;
    if (!migration || this.isOver || this.isMoving) return;
    if (this.startedAt === undefined) this.note({ startTimestamp: timestamp() });
    this.startedAt ??= Date.now();
    if (!(Date.now() - this.startedAt >= durationMs)) return;
    this.isMoving = true;
    migration.complete().then(
      () => this.note({ targetNodeDomainReadyTimestamp: timestamp(), endTimestamp: timestamp(), completed: true }),
      () => this.fail(),
    );
  }

  /** A guest that is already moving decides the outcome itself. */
  abort(): void {
    this.migration?.abort();
    if (!this.isMoving) this.fail();
  }

  private fail(): void {
    this.migration?.abort();
    if (!this.isOver) this.note({ endTimestamp: timestamp(), completed: true, failed: true });
  }

  private note(progress: Partial<MigrationState>): void {
    Object.assign(this.progress, progress);
    this.changed();
  }
}
