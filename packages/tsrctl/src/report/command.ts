import type { Command } from 'commander';
import { examples } from '../cli/help.ts';
import type { ReportOptions } from './run.ts';

export function addReport(tsrctl: Command): void {
  tsrctl
    .command('report')
    .description('write a self-contained HTML report of a failover or a drill')
    .argument('<name>', 'a FailoverRequest or TestFailover, as NAME, fr/NAME or tfo/NAME')
    .option('--file <path>', 'where to write it, or - for standard output (default: NAME.html)')
    .addHelpText(
      'after',
      examples({
        'Write shop-drill.html': 'tsrctl report -n dr-prod-dr shop-drill',
        'Choose the kind and the file': 'tsrctl report -n dr-prod-dr fr/shop-to-west --file audit/2027-q1.html',
        "Print the report's facts for a program": 'tsrctl report -n dr-prod-dr shop-drill -o json',
      }),
    )
    .action(async (name: string, _options, command: Command) => {
      const { report } = await import('./run.ts');
      await report(name, command.optsWithGlobals<ReportOptions>());
    });
}
