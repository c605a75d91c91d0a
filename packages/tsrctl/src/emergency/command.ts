import type { Command } from 'commander';
import { examples } from '../cli/help.ts';
import type { EmergencyOptions } from './run.ts';

const DESCRIPTIONS = {
  resume: 'let VMs that belong to this cluster go on without their replica',
  promote: 'start VMs on this cluster from its replica, which may be stale',
  unprotect: 'put VMs that belong to this cluster back on their plain disks',
} as const;

export function addEmergency(tsrctl: Command): void {
  const emergency = tsrctl
    .command('emergency')
    .description('act on one workload cluster while the manager is gone, with no arbitration')
    .addHelpText('after', '\nHere --kubeconfig and --context name the workload cluster, as its administrator.');

  for (const action of ['resume', 'promote', 'unprotect'] as const) {
    emergency
      .command(action)
      .description(DESCRIPTIONS[action])
      .argument('[vms...]', 'VMs, each as NAMESPACE/NAME')
      .option('--all', 'every VM on this cluster that it applies to')
      .option('--dry-run', 'state the risk, and stop')
      .option('--accept-risk', 'do not ask')
      .option('--timeout <duration>', 'how long to wait for each step', '5m')
      .addHelpText(
        'after',
        examples({
          "With the workload cluster's own kubeconfig": `tsrctl emergency ${action} shop/db --kubeconfig site.kubeconfig`,
        }),
      )
      .action(async (vms: string[], _options, command: Command) => {
        const { runEmergency } = await import('./run.ts');
        await runEmergency(action, vms, command.optsWithGlobals<EmergencyOptions>());
      });
  }
}
