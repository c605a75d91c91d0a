// All of the harness that works outside Jest too.
export { findExecutable } from '../lab/binaries/cache.ts';
export { debianTool } from '../lab/binaries/debian.ts';
export { output, run, type RunOptions } from '../lab/commands.ts';
export type * from '../lab/controls.ts';
export { CHECKOUT, examplePath } from '../lab/layout.ts';
export type { Manifest } from '../lab/manifest.ts';
export * from '../lab/options.ts';
export * from '../lab/sample-vm.ts';
export { waitFor } from '../lab/wait-for.ts';
export { Cluster } from './cluster.ts';
export * from './fleet.ts';
export { scrape } from './metrics.ts';
export * from './requests.ts';
export { startLab, type RunningLab } from './running-lab.ts';
export * from './virtctl.ts';
