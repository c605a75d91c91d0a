import type { Command } from 'commander';
import { examples } from '../cli/help.ts';
import type { UninstallOptions } from './run.ts';

export function addUninstall(tsrctl: Command): void {
  tsrctl
    .command('uninstall')
    .description('remove Site Recovery from the workload cluster that --kubeconfig and --context name')
    .option('--dry-run', 'only list what would be removed')
    .option('-y, --yes', 'do not ask for confirmation')
    .addHelpText('after', examples({ 'After deleting the zone': 'tsrctl uninstall --context east' }))
    .action(async (_options, command: Command) => {
      const { uninstall } = await import('./run.ts');
      await uninstall(command.optsWithGlobals<UninstallOptions>());
    });
}
