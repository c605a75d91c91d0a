import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';

/** Only there to end a hang, so it leaves room for a machine that is several times slower than usual. */
export const PATIENCE_MS = Number(process.env.LAB_PATIENCE_SECONDS ?? 180) * 1000;

export interface WaitOptions<T> {
  /** When the value is good. The default is any truthy value. */
  until?: (value: NonNullable<T>) => unknown;
  timeoutMs?: number;
  intervalMs?: number;
}

/** Called before a wait fails, so that the state which explains the failure can be saved. */
export const timeoutListeners = new Set<(description: string) => Promise<unknown>>();

/** Polls until the probe's value is good. A probe may throw meanwhile. Fails with the last value or error seen. */
export async function waitFor<T>(
  description: string,
  probe: () => T | Promise<T>,
  { until = Boolean, timeoutMs = PATIENCE_MS, intervalMs = 150 }: WaitOptions<T> = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = Date.now() + timeoutMs;
  let last: unknown;
  do {
    try {
      const value = await probe();
      if (value !== undefined && value !== null && until(value)) return value as Exclude<NonNullable<T>, false>;
      last = value;
    } catch (error) {
      last = error;
    }
    await sleep(intervalMs);
  } while (Date.now() < deadline);
  await Promise.allSettled([...timeoutListeners].map((listener) => listener(description)));
  throw new Error(`Waited ${timeoutMs / 1000} s for ${description}. Last seen: ${describe(last)}`);
}

function describe(value: unknown): string {
  if (typeof value !== 'object' || value === null || 'stack' in value) return inspect(value);
  const brief = (key: string, field: unknown): unknown => (key === 'managedFields' ? undefined : field);
  return JSON.stringify(value, brief).slice(0, 6000);
}
