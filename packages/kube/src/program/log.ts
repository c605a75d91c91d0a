import { type DestinationStream, type Logger, pino } from 'pino';

export type { Logger };

const CREDENTIAL_FIELDS = [
  'token',
  'password',
  'kubeconfig',
  'authorization',
  'Authorization',
  'privateKey',
  'sharedSecret',
  'data',
  'stringData',
];

/** An error's other fields can hold what it choked on: a YAML error carries the whole kubeconfig. */
function describeError(error: unknown): unknown {
  if (typeof error !== 'object' || error === null) return error;
  const { name, message, stack, code, reason, cause } = error as NodeJS.ErrnoException & { reason?: string };
  if (name === 'YAMLException') return { type: name, message: reason };
  return { type: name, message, code, stack, cause: (cause as Error | undefined)?.message };
}

/** JSON lines on standard output, at LOG_LEVEL, with credentials blanked. */
export function createLogger(name: string, destination: DestinationStream = pino.destination({ sync: true })): Logger {
  return pino(
    {
      name,
      level: process.env.LOG_LEVEL?.toLowerCase() || 'info',
      base: {},
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: describeError, error: describeError },
      redact: CREDENTIAL_FIELDS.flatMap((field) => [field, `*.${field}`, `*.*.${field}`]),
    },
    destination,
  );
}

export const silentLogger: Logger = pino({ level: 'silent' }, { write: () => {} });
