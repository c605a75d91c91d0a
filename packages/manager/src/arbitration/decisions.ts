// The manager's half of arbitration, as pure functions.
export { revisedRecord } from './grants.ts';
export { nextMirror } from './mirror.ts';
export { beginHandover, cancelHandover, completeHandover, takeOver, type Verdict } from './moves.ts';
export { askRemoval } from './removal.ts';
export { standingOf } from './standing.ts';
export type { CopyView, View } from './view.ts';
