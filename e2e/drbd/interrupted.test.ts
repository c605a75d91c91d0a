// The life of e2e/explorer/interrupted on the real module. To save time, each line is struck once in the whole of it.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Interrupter } from '../explorer/interrupted/interrupter.ts';
import { chaptersOf, DRBD_VERBS } from '../explorer/interrupted/life.ts';
import { Pair } from '../explorer/interrupted/pair.ts';
import { Layout } from '../lab/layout.ts';
import { majorOf, startMachines } from '../lab/machines/index.ts';

test('a VM lives its whole life on equal disks, though every DRBD command seems to fail the first time', async () => {
  const directory = await mkdtemp(join(tmpdir(), 'drbd-interrupted-'));
  const { logs } = new Layout('interrupted');
  const machines = await startMachines({ drbd: 'real', sites: ['cluster1', 'cluster2'], directory, logs });
  const pair = new Pair(machines, () => new Interrupter('is wrongly told of a failure of', /^drbd/));
  try {
    for (const play of Object.values(chaptersOf(machines, pair))) await play();
  } finally {
    await machines.close();
    await rm(directory, { recursive: true });
  }
  const struck = new Set(pair.both.flatMap(({ interrupter }) => [...interrupter.struckVerbs]));
  expect(struck).toEqual(new Set(DRBD_VERBS[majorOf('real')]));
}, 900_000);
