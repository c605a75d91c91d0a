import type { Command } from 'commander';

export interface ChangeOptions {
  dryRun?: boolean;
  yes?: boolean;
  wait: boolean;
  timeout?: string;
}

/** The flags of a command that shows what it will do, asks, does it, and follows it. */
export const withChangeOptions = (command: Command): Command =>
  command
    .option('--dry-run', 'show what would be done, and stop')
    .option('-y, --yes', 'do not ask')
    .option('--no-wait', 'do not follow it')
    .option('--timeout <duration>', 'stop following after this long, such as 10m (default: no limit)');
