import type { AccessOperation } from '../access/operations.ts';
import type { Memory } from './memory.ts';

/** One thing to do to the node. */
export type Operation =
  | { do: 'create' }
  | { do: 'addVolume'; volume: number }
  /** `mayFormat`: metadata may be created where there is none, which marks the data as worthless unless it is a seed. */
  | { do: 'attach'; volume: number; mayFormat: boolean }
  /** Never forced, so DRBD refuses unless the peer's disk is good. */
  | { do: 'detach'; volume: number }
  | { do: 'removeVolume'; volume: number }
  | { do: 'tune'; fenced: boolean }
  | { do: 'connect'; discard: boolean }
  /** Always forced: an orderly parting would let a Primary write on without a grant. */
  | { do: 'disconnect' }
  | { do: 'promote'; volume: number; force: boolean }
  /** Makes a copy that was promoted alone differ from its peer in DRBD's eyes, before it has written anything. */
  | { do: 'startGeneration' }
  | { do: 'demote'; volume: number }
  | { do: 'resume' }
  | { do: 'link'; volume: number }
  | { do: 'unlink'; volumes: number[] }
  | { do: 'killWriters' }
  /** Makes sure that a later sync covers the writes that were in flight. Only while disconnected. */
  | { do: 'markOwnWrites' }
  /** Lets killed writers out of their frozen writes, so that they exit and close the devices. */
  | { do: 'flushDeadWriters' }
  | { do: 'resize'; volume: number }
  /** Empties the backing device's caches. */
  | { do: 'flush'; volume: number }
  | { do: 'down' }
  | { do: 'freeDevices'; volumes: number[] }
  | AccessOperation;

/** `before` is made durable, then the operations run in order, and if all of them succeed so is `after`. */
export interface Step {
  name: string;
  before?: Partial<Memory>;
  operations: Operation[];
  after?: Partial<Memory>;
}
