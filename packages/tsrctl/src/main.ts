#!/usr/bin/env node
import { CommanderError } from 'commander';
import { EXIT, explain } from './cli/errors.ts';
import { paint, printable } from './cli/text.ts';
import { createTsrctl } from './commands.ts';

// What a shell reports for a program that SIGPIPE ended, as in `tsrctl status --watch | head`.
const EXIT_BROKEN_PIPE = 141;

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit(EXIT_BROKEN_PIPE);
});

try {
  await createTsrctl().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT.couldNotRun;
  else {
    const { message, next, exitCode } = explain(error);
    console.error(`${paint('red', 'error:')} ${printable(next ? `${message}\n${next}` : message)}`);
    process.exitCode = exitCode;
  }
}
