export { startDrills } from './controller.ts';
export { runProbes } from './probes/run.ts';
