// The agent's half of arbitration, as pure functions.
export type { DrbdState } from '../drbd/events.ts';
export { nextStep } from './decide.ts';
export { freshMemory, type Memory } from './memory.ts';
export { reportOf } from './report.ts';
export type { Facts } from './situation.ts';
export type { Operation, Step } from './step.ts';
