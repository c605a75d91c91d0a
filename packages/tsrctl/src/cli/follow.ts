import { pause, type Cache } from '@site-recovery/kube';
import { CliError, EXIT } from './errors.ts';
import type { Output } from './output.ts';

const LOOK_INTERVAL_MS = 100;

export interface Following {
  caches: Pick<Cache<unknown>, 'run' | 'hasSynced' | 'healthy'>[];
  output: Output;
  timeoutMs?: number;
  /** What to do next, if the time runs out. */
  afterTimeout?: string;
}

/** Runs the caches, and calls `look` until it returns something. It outlasts an API server that goes away. */
export async function follow<Result>(
  { caches, output, timeoutMs = Infinity, afterTimeout }: Following,
  look: () => Result | undefined,
): Promise<Result> {
  const stop = new AbortController();
  const running = Promise.all(caches.map((cache) => cache.run(stop.signal)));
  const deadline = Date.now() + timeoutMs;
  let wasHealthy = false;
  try {
    while (Date.now() < deadline) {
      const healthy = caches.every((cache) => cache.healthy);
      if (wasHealthy && !healthy) output.warn('the API server does not answer, so this may be out of date; retrying');
      wasHealthy = healthy;
      const result = caches.every((cache) => cache.hasSynced) ? look() : undefined;
      if (result !== undefined) return result;
      await pause(LOOK_INTERVAL_MS);
    }
    throw new CliError(`stopped waiting after ${timeoutMs / 1000}s`, afterTimeout, EXIT.timedOut);
  } finally {
    stop.abort();
    await running;
  }
}
