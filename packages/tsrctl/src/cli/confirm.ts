import { createInterface } from 'node:readline';
import { CliError, EXIT } from './errors.ts';
import { printable } from './text.ts';

export interface Confirmation {
  /** The user passed the flag that answers in advance. */
  yes?: boolean;
  /** That flag, where it is not --yes. */
  flag?: string;
  /** For what cannot be undone: the user must type this, and not only "y". */
  typed?: string;
}

/** Returns only if the user agrees. It never waits for an answer where nobody can give one. */
export async function confirm(question: string, { yes, flag = '--yes', typed }: Confirmation): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) {
    throw new CliError(
      'there is no terminal to confirm on, so nothing was changed',
      `Add ${flag} to go ahead.`,
      EXIT.notConfirmed,
    );
  }
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    prompt.once('close', () => resolve(''));
    prompt.question(printable(typed ? `${question} Type "${typed}" to go ahead: ` : `${question} [y/N] `), resolve);
  });
  prompt.close();
  const agreed = typed ? answer.trim() === typed : /^y(es)?$/i.test(answer.trim());
  if (!agreed) throw new CliError('not confirmed, so nothing was changed', undefined, EXIT.notConfirmed);
}
