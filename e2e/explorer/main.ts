// `npm run explore`: walks through many interleavings, and prints the first that breaks a promise.
import { Command, InvalidArgumentError, Option } from 'commander';
import { PRODUCT, WITHOUT } from './decisions.ts';
import { walk } from './walk.ts';

function wholeNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const { walks, seed, without, drbd } = new Command('npm run explore --')
  .description("Drives arbitration's own decisions through faults and stale reads, and checks the promises.")
  .option('--walks <count>', 'how many walks to take', wholeNumber, 10_000)
  .option('--seed <number>', "the first walk's seed", wholeNumber, 1)
  .addOption(new Option('--drbd <version>', 'the DRBD that is modelled').choices(['9', '8.4']).default('9'))
  .addOption(new Option('--without <rule>', 'take a rule out, to see what it is for').choices(Object.keys(WITHOUT)))
  .parse()
  .opts<{ walks: number; seed: number; drbd: string; without?: keyof typeof WITHOUT }>();

const totals = { walks: 0, faults: 0, failovers: 0, acknowledged: 0, deletedReplicas: 0, keptReplicas: 0 };
for (; totals.walks < walks && !process.exitCode; totals.walks++) {
  const result = walk(seed + totals.walks, without ? WITHOUT[without] : PRODUCT, drbd === '9' ? 9 : 8);
  for (const key of ['faults', 'failovers', 'acknowledged', 'deletedReplicas', 'keptReplicas'] as const)
    totals[key] += result[key];
  if (!result.violation) continue;
  console.log(`${result.trace.join('\n')}\n\nSeed ${result.seed}: ${result.violation}`);
  process.exitCode = 1;
}
console.log(
  `${totals.walks} walks, ${totals.faults} faults, ${totals.failovers} failovers, ${totals.acknowledged} acknowledged writes, ` +
    `${totals.deletedReplicas} replicas deleted and ${totals.keptReplicas} kept: ` +
    (process.exitCode ? 'a promise was broken.' : 'every promise was kept.'),
);
