import type { Command } from 'commander';
import { examples } from '../cli/help.ts';
import type { ValidateOptions } from './run.ts';

export function addValidate(tsrctl: Command): void {
  tsrctl
    .command('validate')
    .description("check manifests against the schemas and the webhooks' rules, with no cluster")
    .requiredOption(
      '-f, --filename <paths...>',
      'YAML or JSON files, folders to search for them, or - for standard input',
    )
    .addHelpText(
      'after',
      examples({
        'Check a folder, and its documents against each other': 'tsrctl validate -f manifests/',
        'Check what Kustomize renders, for a namespace': 'kustomize build . | tsrctl validate -n dr-prod-dr -f -',
      }),
    )
    .addHelpText('after', '\nExits with 0 if all is valid, 1 if not, and 2 if it could not run.')
    .action(async (_options, command: Command) => {
      const { validate } = await import('./run.ts');
      await validate(command.optsWithGlobals<ValidateOptions>());
    });
}
