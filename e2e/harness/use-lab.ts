import { basename } from 'node:path';
import { afterAll, beforeAll, expect } from '@jest/globals';
import { endLab, launchLab } from '../lab/daemon/launch.ts';
import { Layout } from '../lab/layout.ts';
import type { KubeVirtKind, LabOptions } from '../lab/options.ts';
import { timeoutListeners } from '../lab/wait-for.ts';
import { labIn, type RunningLab } from './running-lab.ts';

// The first lab on a machine downloads Kubernetes.
const START_TIMEOUT_MS = 20 * 60_000;
const MAX_DUMPS = 8;

/** `npm run test:kubevirt` sets the variable, so that any scenario file can run on KubeVirt's own controllers. */
export const SCENARIO_KUBEVIRT: KubeVirtKind = process.env.LAB_SCENARIO_KUBEVIRT === 'real' ? 'real' : 'stand-in';

let labsInFile = 0;

/**
 * Runs a lab around the tests of the file or `describe` block. Its logs are in .lab/logs/<file>, with the clusters'
 * objects as they were at the end, and whenever a wait timed out.
 */
export function useLab(options: LabOptions = {}): RunningLab {
  const file = basename(expect.getState().testPath ?? 'scenario', '.test.ts');
  const layout = new Layout(++labsInFile === 1 ? file : `${file}-${labsInFile}`);
  const lab = labIn(layout);
  let dumps = 0;
  const dump = async (): Promise<unknown> => dumps++ < MAX_DUMPS && lab.dump(`timeout-${dumps}`);

  beforeAll(async () => {
    await endLab(layout);
    await launchLab(layout, { kubevirt: SCENARIO_KUBEVIRT, ...options });
    timeoutListeners.add(dump);
  }, START_TIMEOUT_MS);

  afterAll(async () => {
    timeoutListeners.delete(dump);
    await lab.down();
  });
  return lab;
}
