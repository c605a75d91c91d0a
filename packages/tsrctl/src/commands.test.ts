import { ApiError, ConnectionError } from '@site-recovery/kube';
import type { Command } from 'commander';
import { explain } from './cli/errors.ts';
import { createTsrctl } from './commands.ts';
import { candidates } from './completion/candidates.ts';

const leavesOf = (command: Command): Command[] =>
  command.commands.length > 0 ? command.commands.flatMap(leavesOf) : [command];

test('every command has an example in its help', () => {
  const lacksExample = (command: Command) => {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    return !help.includes('Examples:');
  };
  expect(
    leavesOf(createTsrctl())
      .filter(lacksExample)
      .map((command) => command.name()),
  ).toEqual(['__complete']);
});

test.each([
  ['val', ['validate']],
  ['_', []],
  ['-n validate zone-credential ro', ['rotate']],
  ['zone-credential rotate --ref', ['--refresh-rbac']],
  ['validate --kube', ['--kubeconfig']],
  ['validate -o ', ['json', 'yaml']],
  ['validate -f ', []],
  ['completion z', ['zsh']],
])('"tsrctl %s" completes to %j', (line, words) => {
  expect(candidates(createTsrctl(), line.split(' '))).toEqual(words);
});

test.each([
  [new ApiError(403, { message: 'admission webhook "v" denied the request: no' }), 1, undefined],
  [new ApiError(403, { message: 'User "a" cannot list' }), 2, expect.stringContaining('ask an administrator')],
  [new ApiError(401), 2, expect.stringContaining('Log in again')],
  [ApiError.fromBody(404, '404 page not found'), 2, expect.stringContaining('not installed')],
  [new ApiError(500, { message: 'failed calling webhook "v"' }), 2, expect.stringContaining('tsrctl doctor')],
  [new ConnectionError('connect ECONNREFUSED', 'ECONNREFUSED'), 2, expect.stringContaining('cluster is up')],
])('%s exits with %i, and says what to do next', (error, exitCode, next) => {
  expect(explain(error)).toMatchObject({ message: error.message, exitCode, next });
});
