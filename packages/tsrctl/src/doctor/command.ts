import type { Command } from 'commander';
import { examples } from '../cli/help.ts';
import type { DoctorOptions } from './run.ts';

export function addDoctor(tsrctl: Command): void {
  tsrctl
    .command('doctor')
    .description('find out what is wrong with one zone (-n) or with all, and how to fix it')
    .option('--gather <file>', 'also write a support archive (.tar.gz), which holds no Secret')
    .option('--stuck-after <duration>', 'how long a request may wait before it is reported', '5m')
    .addHelpText(
      'after',
      examples({
        'Check a zone': 'tsrctl doctor -n dr-prod-dr',
        'Collect objects, Events and logs for a support case': 'tsrctl doctor --gather site-recovery.tar.gz',
      }),
    )
    .addHelpText(
      'after',
      '\nIt changes nothing. Exits with 0 if it finds no problem, 1 if it does, and 2 if it could not run.',
    )
    .action(async (_options, command: Command) => {
      const { doctor } = await import('./run.ts');
      await doctor(command.optsWithGlobals<DoctorOptions>());
    });
}
