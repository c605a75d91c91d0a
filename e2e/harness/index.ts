// What scenarios import. docs/lab.md shows a scenario, and says what the stand-ins do.
export * from './standalone.ts';
export { SCENARIO_KUBEVIRT, useLab } from './use-lab.ts';
export { story } from './story.ts';
