import type { Command } from 'commander';
import type { CredentialOptions } from './store.ts';

const withCredentialOptions = (command: Command): Command =>
  command
    .requiredOption('--secret <name>', "the Secret in the zone's namespace, as kubeconfigSecretRef.name gives it")
    .option('--key <key>', 'the key in that Secret', 'kubeconfig')
    .option('--workload-kubeconfig <file>', "an administrator's kubeconfig for the workload cluster")
    .option('--workload-context <name>', "the workload cluster's context")
    .option('--server <url>', 'the URL to store, where the TSR-Manager cluster reaches the cluster by another one');

export function addZoneCredential(tsrctl: Command): void {
  const group = tsrctl.command('zone-credential').description("manage a zone's credential for a workload cluster");

  withCredentialOptions(group.command('create'))
    .description("install Site Recovery's accounts on a workload cluster, and store a credential for the zone")
    .action(async (_options, command: Command) => {
      const { createCredential } = await import('./create.ts');
      await createCredential(command.optsWithGlobals<CredentialOptions>());
    });

  withCredentialOptions(group.command('rotate'))
    .description('store a new credential, then revoke the earlier ones')
    .option('--refresh-rbac', "first bring the accounts' permissions up to this version's")
    .action(async (_options, command: Command) => {
      const { rotateCredential } = await import('./rotate.ts');
      await rotateCredential(command.optsWithGlobals<CredentialOptions>());
    });
}
