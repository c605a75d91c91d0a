import { describe, expect, test } from '@jest/globals';
import { ModelMachines } from '../../lab/machines/model/model-machines.ts';
import { Interrupter, MISHAPS } from './interrupter.ts';
import { chaptersOf, DRBD_VERBS } from './life.ts';
import { Pair } from './pair.ts';

const OTHER_VERBS = ['kill', 'ln', 'losetup -c', 'losetup -d', 'losetup -f', 'mkdir', 'rm', 'truncate'];
const PATIENCE_MS = 60_000;

describe.each([9, 8] as const)('on the model of DRBD %d', (major) => {
  test.concurrent.each(MISHAPS)(
    'a VM lives its whole life on equal disks, though the agent %s every command',
    async (mishap) => {
      const machines = new ModelMachines(['cluster1', 'cluster2'], major);
      const pair = new Pair(machines, () => new Interrupter(mishap, /./), PATIENCE_MS);
      try {
        for (const play of Object.values(chaptersOf(machines, pair))) {
          for (const { interrupter } of pair.both) interrupter.rearm();
          await play();
        }
      } finally {
        await machines.close();
      }
      const struck = new Set(pair.both.flatMap(({ interrupter }) => [...interrupter.struckVerbs]));
      expect(struck).toEqual(new Set([...DRBD_VERBS[major], ...OTHER_VERBS]));
    },
  );
});
