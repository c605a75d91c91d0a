// The released names of what is now in @site-recovery/arbitration.
export {
  freshMemory,
  nextStep,
  reportOf,
  type DrbdState,
  type Facts,
  type Memory,
  type Operation,
  type Step,
} from '@site-recovery/arbitration';
