// The program inside a probe pod: `manager.mjs probe REPORT_FILE`.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { get, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { errorMessage, pause, requiredSetting } from '@site-recovery/kube';
import { MAX_ERROR_LENGTH, TARGETS_VARIABLE, type Outcome, type Target } from './protocol.ts';

const RETRY_MS = 500;
const SHORTEST_ATTEMPT_MS = 1000;
const LONGEST_ATTEMPT_MS = 10_000;

async function connectOnce({ host, port }: Target, signal: AbortSignal): Promise<void> {
  const socket = connect({ host, port, signal });
  await once(socket, 'connect').finally(() => socket.destroy());
}

async function getOnce(target: Target, signal: AbortSignal): Promise<void> {
  const { host, port, endpoint = '/', expectedStatus = 200 } = target;
  const path = endpoint.replace(/^(?!\/)/, '/').replace(/[^!-~]+/g, encodeURIComponent);
  const request = get({ host, port, path, signal, agent: false });
  const [response] = (await once(request, 'response')) as [IncomingMessage];
  response.destroy();
  if (response.statusCode !== expectedStatus) throw new Error(`answered ${response.statusCode}, not ${expectedStatus}`);
}

/** Resolves to why the attempt failed. */
async function attempt(target: Target, remainingMs: number): Promise<string | undefined> {
  if (!target.host) return 'the copy has no IP address';
  const signal = AbortSignal.timeout(Math.min(Math.max(remainingMs, SHORTEST_ATTEMPT_MS), LONGEST_ATTEMPT_MS));
  try {
    await (target.type === 'tcp' ? connectOnce : getOnce)(target, signal);
    return undefined;
  } catch (error) {
    // Plain characters take one byte each in the report.
    return signal.aborted
      ? 'no answer'
      : errorMessage(error)
          .replace(/[^ -~]|["\\]/g, '?')
          .slice(0, MAX_ERROR_LENGTH);
  }
}

/** Tries until the target passes or its time is up, and at least once. */
export async function probeTarget(target: Target): Promise<Outcome> {
  const began = performance.now();
  const elapsed = (): number => Math.round(performance.now() - began);
  const remaining = (): number => Math.ceil(target.timeoutMs - elapsed());
  for (let attempts = 1; ; attempts++) {
    const error = await attempt(target, remaining());
    if (error === undefined || remaining() <= 0) return { attempts, milliseconds: elapsed(), error };
    await pause(Math.min(RETRY_MS, remaining()));
  }
}

export async function runProbes(reportFile: string | undefined): Promise<void> {
  if (!reportFile) throw new Error('usage: manager.mjs probe REPORT_FILE');
  const targets = JSON.parse(requiredSetting(TARGETS_VARIABLE)) as Target[];
  await writeFile(reportFile, JSON.stringify(await Promise.all(targets.map(probeTarget))));
}
