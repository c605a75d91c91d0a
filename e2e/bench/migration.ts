import { keyOf } from '@site-recovery/kube';
import { migrate, untilCopyIsOn } from '../harness/migrations.ts';
import { startLab } from '../harness/standalone.ts';
import type { DrbdKind } from '../lab/machines/machines.ts';
import { median, secondsFor } from './meters.ts';

const MIGRATIONS = 10;

/** In a lab of its own, since only VMs that have pods can migrate. The pause is the longest that any one write took. */
export async function migrationFigures(drbd: DrbdKind): Promise<Record<string, number>> {
  const lab = await startLab('bench-migration', { drbd, secondNode: true }, console.error);
  try {
    const vm = await lab.protectedVm('bench', { shared: true });
    const seconds: number[] = [];
    const migrateWithCopy = async (): Promise<unknown> =>
      untilCopyIsOn(lab.cluster1, vm, await migrate(lab.cluster1, vm));
    while (seconds.length < MIGRATIONS) seconds.push(await secondsFor(migrateWithCopy));
    const { longestStallMs, lost, dualWriters } = await lab.auditVm(keyOf(vm));
    if (lost + dualWriters > 0)
      throw new Error(`${lost} writes were lost, and ${dualWriters} guests wrote beside another`);
    return { migrationPauseSeconds: longestStallMs / 1000, migrationSeconds: median(seconds) };
  } finally {
    await lab.down();
  }
}
