#!/usr/bin/env node
import { Command } from 'commander';
import { addZoneCredential } from './zone-credential/command.ts';

// A command's file only declares it. Its action imports the rest, so that --help starts fast.
const tsrctl = new Command('tsrctl')
  .description('Site Recovery: disaster recovery for KubeVirt virtual machines')
  .option('--kubeconfig <file>', "the TSR-Manager cluster's kubeconfig (default: $KUBECONFIG, or ~/.kube/config)")
  .option('--context <name>', 'the context to use in that kubeconfig')
  .option('-n, --namespace <name>', "the zone's namespace (default: the context's)")
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('(add --help for usage)');

addZoneCredential(tsrctl);

try {
  await tsrctl.parseAsync();
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
