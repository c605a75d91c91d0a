// The released names of what is now in @site-recovery/arbitration.
export {
  assess as standingOf,
  beginHandover,
  cancelHandover,
  completeHandover,
  nextMirror,
  revisedRecord,
  takeOver,
  type CopyView,
  type Verdict,
  type View,
} from '@site-recovery/arbitration';
