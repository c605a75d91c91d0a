// npm run chaos. docs/performance.md says what it does and checks.
import { errorMessage, keyOf } from '@site-recovery/kube';
import { Command, InvalidArgumentError } from 'commander';
import { startLab, type RunningLab } from '../harness/standalone.ts';
import { fleetOf, type Fleet } from './plan.ts';
import { playSeed, populate, say } from './run.ts';

const wholeNumber =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${least} to ${most}.`);
  };

const options = new Command('npm run chaos --')
  .option('--seed <number>', 'the first seed', wholeNumber(0, 2 ** 32), 1)
  .option('--seeds <count>', 'how many seeds to play in the same lab, one after another', wholeNumber(1, 10_000), 1)
  .option('--seconds <seconds>', "the time over which a seed's actions are spread", wholeNumber(1, 3600), 8)
  .option('--groups <count>', 'how many groups there are', wholeNumber(1, 100), 8)
  .option('--members <count>', 'how many VMs a group has', wholeNumber(1, 100), 5)
  .parse()
  .opts<{ seed: number; seeds: number; seconds: number; groups: number; members: number }>();

async function nameHarmedVms(lab: RunningLab, fleet: Fleet): Promise<void> {
  for (const vm of fleet.all.map(keyOf)) {
    const { lost, dualWriters, lostByDisk } = await lab.auditVm(vm);
    if (lost + dualWriters > 0) say(`${vm}: ${JSON.stringify({ lostByDisk, dualWriters })}`);
  }
}

/** Stops at the first violation, and resolves to whether there was none. */
async function play(lab: RunningLab): Promise<boolean> {
  const fleet = fleetOf(options.groups, options.members);
  await populate(lab, fleet);
  for (let seed = options.seed; seed < options.seed + options.seeds; seed++) {
    const outcome = await playSeed(lab, fleet, seed, options.seconds * 1000);
    const { acknowledged, lost, dualWriters } = await lab.audit();
    console.log(JSON.stringify({ seed, acknowledged, lost, dualWriters, ...outcome }));
    const isHarmed = lost + dualWriters > 0;
    if (isHarmed) await nameHarmedVms(lab, fleet);
    if (isHarmed || !outcome.converged || outcome.disaster === 'failed') return false;
  }
  return true;
}

try {
  const lab = await startLab('chaos', { zoneSpec: { replication: { maxConcurrentSyncs: 50 } } }, say);
  if (!(await play(lab).finally(() => lab.down()))) process.exitCode = 1;
} catch (error) {
  console.error(errorMessage(error));
  process.exitCode = 1;
}
