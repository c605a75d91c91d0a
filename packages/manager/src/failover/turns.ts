import { bySeniority, isUndo, type FailoverRequest } from '@site-recovery/api';

export interface Turns<Request> {
  running?: Request;
  /** They were running, and must end without undoing anything. */
  superseded: Request[];
  /** It begins once it passes its checks. Until it has, what it would supersede goes on. */
  next?: Request;
  waiting: Request[];
}

/** One that has turned back waits for the source, which may be lost. */
const isUrgent = ({ spec, status }: FailoverRequest): boolean =>
  spec.mode === 'unplanned' && !status?.steps?.some(isUndo);

/** One request of a group runs at a time. Unplanned ones go first, and do not wait for a planned one to end. */
export function takeTurns<Request extends FailoverRequest>(requests: readonly Request[]): Turns<Request> {
  const inPhase = (phase: string): Request[] =>
    requests
      .filter(({ status }) => (status?.phase ?? 'Pending') === phase)
      .sort((a, b) => Number(isUrgent(b)) - Number(isUrgent(a)) || bySeniority(a, b));
  const [running, ...superseded] = inPhase('InProgress');
  const pending = inPhase('Pending').filter(({ metadata }) => !metadata.deletionTimestamp);
  const [first, ...rest] = pending;
  const mayBegin = first && (!running || (isUrgent(first) && !isUrgent(running)));
  return mayBegin ? { running, superseded, next: first, waiting: rest } : { running, superseded, waiting: pending };
}
