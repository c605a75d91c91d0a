// npm run bench. docs/performance.md gives the method.
import { errorMessage } from '@site-recovery/kube';
import { Command, Option } from 'commander';
import { startLab, type RunningLab } from '../harness/standalone.ts';
import { admissionMedians, installPepr } from './admission.ts';
import { Estate } from './estate.ts';
import { Figures } from './figures.ts';
import {
  failBack,
  growthFromSecretsMiB,
  idle,
  protect,
  restartSeconds,
  thaw,
  unplannedFailover,
} from './measurements.ts';
import { rssMiB } from './meters.ts';
import { migrationFigures } from './migration.ts';

const { json, quick, migration } = new Command('npm run bench --')
  .option('--json', 'print the figures as one JSON object')
  .option('--quick', 'leave out what needs more than 100 VMs')
  .addOption(new Option('--migration <drbd>', 'measure only migration, on this DRBD').choices(['model', 'real']))
  .parse()
  .opts<{ json?: boolean; quick?: boolean; migration?: 'model' | 'real' }>();

const figures = new Figures();

async function withAHundred(lab: RunningLab, estate: Estate): Promise<void> {
  figures.add({ protectSeconds100: await protect(lab, estate, 100) });
  // A cold API server would flatter every ratio.
  await estate.floor('cluster2');
  figures.add(await unplannedFailover(lab, estate));
  figures.add(await failBack(lab, estate));
  figures.add({ managerRssMiB100: await rssMiB(lab, 'manager'), agentRssMiB100: await rssMiB(lab, 'agent') });
  const { writes, heartbeats } = await idle(lab, 20);
  figures.add({ idleWrites100: writes, heartbeats100: heartbeats });
}

async function withAThousand(lab: RunningLab, estate: Estate): Promise<void> {
  const earlier = (figures.values.protectSeconds100 ?? 0) + (await protect(lab, estate, 300));
  figures.add(await thaw(lab, estate));
  figures.add({ protectSeconds1000: earlier + (await protect(lab, estate, 1000)) });
  const { writes, heartbeats } = await idle(lab, 60);
  figures.add({ idleWrites: writes, heartbeats1000: heartbeats });
  figures.add(await unplannedFailover(lab, estate));
  const { failoverSeconds100 = NaN, failoverSeconds1000 = NaN } = figures.values;
  figures.add({ failoverGrowth: failoverSeconds1000 / 1000 / (failoverSeconds100 / 100) });
  figures.add({ managerRssMiB1000: await rssMiB(lab, 'manager'), agentRssMiB1000: await rssMiB(lab, 'agent') });
  await lab.heal('cluster1');
  await estate.untilAtRest();
}

async function admission(lab: RunningLab): Promise<void> {
  const { ours, express, pepr } = await admissionMedians(lab);
  figures.add({ admissionVsExpress: ours / express, admissionVsPepr: ours / pepr });
  figures.add({ admissionMs: ours, admissionMsExpress: express, admissionMsPepr: pepr });
}

async function measure(lab: RunningLab, following: AbortController): Promise<void> {
  const estate = await Estate.in(lab, following.signal);
  await withAHundred(lab, estate);
  if (!quick) {
    await withAThousand(lab, estate);
    // The benchmark's own watch would be charged to our creates, and not to the rivals'.
    following.abort();
    await admission(lab);
  }
  figures.add({ growthFrom10000SecretsMiB: await growthFromSecretsMiB(lab) });
  figures.add({ [`managerRestartSeconds${estate.size}`]: await restartSeconds(lab) });
  const { lost, dualWriters } = await lab.audit();
  if (lost + dualWriters > 0)
    throw new Error(`${lost} writes were lost, and ${dualWriters} guests wrote beside another`);
}

async function measureEstate(): Promise<void> {
  if (!quick) await installPepr();
  const zoneSpec = { replication: { maxConcurrentSyncs: 100 } };
  const lab = await startLab('bench', { launcherPods: false, zoneSpec }, console.error);
  const following = new AbortController();
  await measure(lab, following).finally(() => {
    following.abort();
    return lab.down();
  });
}

try {
  if (!migration) await measureEstate();
  figures.add(await migrationFigures(migration ?? 'model'));
  console.log(json ? JSON.stringify(figures.values) : figures.table());
} catch (error) {
  console.error(errorMessage(error));
  process.exitCode = 1;
}
