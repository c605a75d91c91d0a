// What the manager tells a probe pod, and what the pod leaves as its termination message.

export const TARGETS_VARIABLE = 'PROBE_TARGETS';

/** Kubelet keeps 4,096 bytes of a termination message, and these two keep the outcomes within that. */
export const MAX_TARGETS_PER_POD = 20;
export const MAX_ERROR_LENGTH = 120;

export interface Target {
  type: 'tcp' | 'http';
  host: string;
  port: number;
  timeoutMs: number;
  endpoint?: string;
  expectedStatus?: number;
}

/** One for each target, in order. */
export interface Outcome {
  attempts: number;
  milliseconds: number;
  /** Absent if it passed. */
  error?: string;
}

/** Kubelet expands `$(NAME)` and `$$` in a variable's value, so no `$` may show. */
export const encodeTargets = (targets: Target[]): string => JSON.stringify(targets).replaceAll('$', '\\u0024');

/** Undefined unless the text is a whole report for that many targets. */
export function decodeOutcomes(text: string | undefined, count: number): Outcome[] | undefined {
  try {
    const outcomes = JSON.parse(text ?? '') as Outcome[];
    const isWhole = outcomes.every(({ attempts, milliseconds }) => [attempts, milliseconds].every(Number.isInteger));
    return isWhole && outcomes.length === count ? outcomes : undefined;
  } catch {
    return undefined;
  }
}
