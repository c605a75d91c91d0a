// All of the harness that works outside Jest too.
export { condaTool } from '../lab/binaries/conda.ts';
export { findExecutable } from '../lab/binaries/cache.ts';
export { debianTool } from '../lab/binaries/debian.ts';
export { output, run, type RunOptions } from '../lab/commands.ts';
export { startBareControlPlane, type BareControlPlane } from '../lab/control-plane/bare.ts';
export type * from '../lab/controls.ts';
export { CHECKOUT, examplePath } from '../lab/layout.ts';
export type { Manifest } from '../lab/manifest.ts';
export * from '../lab/options.ts';
export * from '../lab/sample-vm.ts';
export { waitFor, type WaitOptions } from '../lab/wait-for.ts';
export { Cluster } from './cluster.ts';
export * from './fleet.ts';
export { scrape } from './metrics.ts';
export * from './requests.ts';
export { startLab, type RunningLab } from './running-lab.ts';
