export const EXIT = {
  /** The answer is no: a manifest is invalid, a request was refused, or an operation failed. */
  failed: 1,
  /** A wrong flag, an unreadable file, or a cluster that cannot be reached or does not let us in. */
  couldNotRun: 2,
  notConfirmed: 3,
  /** tsrctl stopped waiting. What it began goes on. */
  timedOut: 4,
} as const;

/** An error for the user: what went wrong, and what to do next. */
export class CliError extends Error {
  constructor(
    message: string,
    readonly next?: string,
    readonly exitCode: number = EXIT.failed,
  ) {
    super(message);
  }
}

function explainRefusal(message: string, code: number | undefined): CliError {
  const cannotRun = (next: string): CliError => new CliError(message, next, EXIT.couldNotRun);
  if (code === 401) return cannotRun('Log in again, or check --kubeconfig and --context.');
  if (message.includes('denied the request')) return new CliError(message);
  if (code === 403) return cannotRun('Check -n and --context, or ask an administrator for that permission.');
  if (message.includes('failed calling webhook')) return cannotRun('Run tsrctl doctor to see why it does not answer.');
  if (code === 404 && /404 page not found|could not find the requested resource/.test(message)) {
    return cannotRun('Site Recovery is not installed on that cluster. Check --kubeconfig and --context.');
  }
  return code !== undefined && code >= 500
    ? cannotRun('The API server is in trouble. Try again.')
    : new CliError(message);
}

/** Goes by names and not classes, since importing the client would slow every start. */
export function explain(error: unknown): CliError {
  if (error instanceof CliError) return error;
  const { name, message, code } = error as Error & { code?: number };
  if (name === 'ApiError') return explainRefusal(message, code);
  const next =
    name === 'ConnectionError'
      ? 'Check that the cluster is up, and that --kubeconfig and --context name it.'
      : undefined;
  return new CliError(message, next, EXIT.couldNotRun);
}
