import { get } from 'node:http';
import { pause, type Container } from '@site-recovery/kube';

type Probe = NonNullable<Container['readinessProbe']>;

/** Faster than any manifest asks, so that no scenario waits for a probe's period. */
const UNREADY_PERIOD_MS = 100;

export const portNumber = ({ ports }: Container, port: number | string): number =>
  typeof port === 'number' ? port : (ports?.find(({ name }) => name === port)?.containerPort ?? 0);

function passes(container: Container, host: string, { httpGet, timeoutSeconds = 1 }: Probe): Promise<boolean> {
  if (!httpGet) return Promise.resolve(true);
  const target = { host, port: portNumber(container, httpGet.port), path: httpGet.path };
  return new Promise((resolve) => {
    get({ ...target, agent: false, signal: AbortSignal.timeout(timeoutSeconds * 1000) }, (response) => {
      resolve((response.resume().statusCode ?? 500) < 400);
    }).on('error', () => resolve(false));
  });
}

/** Reports each change of a probe's verdict, which starts as failed, until the signal aborts. */
export async function followProbe(
  container: Container,
  host: string,
  probe: Probe | undefined,
  signal: AbortSignal,
  report: (passing: boolean) => void,
): Promise<void> {
  if (!probe) return report(true);
  const { periodSeconds = 10, failureThreshold = 3 } = probe;
  let passing = false;
  let failures = 0;
  while (!signal.aborted) {
    failures = (await passes(container, host, probe)) ? 0 : failures + 1;
    const verdict: boolean = failures === 0 || (passing && failures < failureThreshold);
    if (verdict !== passing && !signal.aborted) report(verdict);
    passing = verdict;
    await pause(passing ? periodSeconds * 1000 : UNREADY_PERIOD_MS, signal);
  }
}
