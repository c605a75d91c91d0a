import type { ArbitrationRecord, ClusterId, Operation, Problem, ProtectionRequest } from '@site-recovery/api';
import type { RemovalRequest } from './removal.ts';

/** Where a VM stands. It changes only when its ProtectionRequest, one of its DRBDResources or the zone does. */
export interface Standing {
  /** Absent until the first copy exists, and while a lost record is being recovered. */
  record?: ArbitrationRecord;
  /** A lossless failover would be allowed. With `onPeerLoss: Continue`: DRBD is in sync. */
  inSync: boolean;
  /** The active copy is Primary in this epoch, and a VM can open every attached volume. */
  promoted: boolean;
  /** A handover has begun, and the source has demoted and holds no grant: `completeHandover` will pass. */
  handedOver: boolean;
  /** The replica's backing claims that are proven to hold no write which the active site lacks. See `askRemoval`. */
  redundantClaims: string[];
  /**
   * The worst thing that is wrong: RecordLost, RoleConflict, Diverged, Frozen, an agent's own problem (SyncStalled,
   * DiskFailed, CannotPromote, CommandFailed and so on), or ReplicaStale. A first sync that advances is no problem.
   */
  problem?: Problem;
}

export interface Refusal extends Problem {
  /** It is expected to clear by itself within moments, so the caller should wait rather than fail. */
  transient: boolean;
}

export interface FailoverIntent {
  target: ClusterId;
  mode: 'planned' | 'unplanned';
  acceptDataLoss?: boolean;
}

export interface Move {
  target: ClusterId;
  /** Kept in `record.operations`. */
  operation: Operation;
}

/**
 * Decides who may write. Each change is one compare-and-swap of the record and waits for no site. It resolves to
 * undefined once the record says what was asked, also when it did already, and to a refusal if it may not.
 */
export interface Arbiter {
  standing(request: ProtectionRequest): Standing;
  /** Why a failover may not begin now. A VM that is already active on the target is not refused. */
  refusal(request: ProtectionRequest, intent: FailoverIntent): Refusal | undefined;
  /** Asks the source to demote as soon as its VM has let go of the disks. Sets `record.handover`. */
  beginHandover(request: ProtectionRequest, target: ClusterId): Promise<Refusal | undefined>;
  /** Lets the active site promote again. Does nothing once the handover is complete. */
  cancelHandover(request: ProtectionRequest): Promise<void>;
  /** Makes the target active. Refused, as transient, until the source has handed over. */
  completeHandover(request: ProtectionRequest, move: Move): Promise<Refusal | undefined>;
  /** Asks whether the active site has every write of disks that the VM has let go of. Undefined takes the question back. */
  askRemoval(request: ProtectionRequest, wanted: RemovalRequest | undefined): Promise<void>;
  /**
   * Makes the target active without the source, and supersedes a handover. Call it until the standing is `promoted`:
   * if the target turns out unable to promote, it is then refused, or forced where the loss is accepted.
   */
  takeOver(request: ProtectionRequest, move: Move & { acceptDataLoss?: boolean }): Promise<Refusal | undefined>;
}
