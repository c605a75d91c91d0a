import { test } from '@jest/globals';

const STEP_TIMEOUT_MS = 420_000;

export type Step = (name: string, play: () => unknown) => void;

/**
 * For tests that each need what the ones before them leave. A step plays those that have not been played yet, so any one
 * can be run alone. After a failure, the later ones fail at once and name it.
 */
export function story(): Step {
  let steps = 0;
  let last = (): Promise<unknown> => Promise.resolve();
  let lastName = '';
  return (name, play) => {
    const [before, nameBefore] = [last, lastName];
    const derailed = (cause: unknown): never => {
      throw cause instanceof Derailed
        ? cause
        : new Derailed(`Not run, because this failed first: ${nameBefore}`, { cause });
    };
    let played: Promise<unknown> | undefined;
    const playOnce = (): Promise<unknown> => (played ??= before().then(play, derailed));
    [last, lastName] = [playOnce, name];
    test(name, async () => void (await playOnce()), ++steps * STEP_TIMEOUT_MS);
  };
}

class Derailed extends Error {}
