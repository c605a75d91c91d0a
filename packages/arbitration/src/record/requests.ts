// What a failover asks of arbitration, and how it is answered.
import type { ArbitrationRecord, ClusterId, Operation, Problem } from '@site-recovery/api';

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

/** With neither, the record already says what was asked. */
export interface Verdict {
  next?: ArbitrationRecord;
  refusal?: Refusal;
}
