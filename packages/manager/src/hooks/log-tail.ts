import { stripVTControlCharacters } from 'node:util';
import { objectPath, pods, type Job, type KubeClient, type Pod } from '@site-recovery/kube';

const TAIL_LINES = 20;
const MOST_BYTES_READ = 1024 * 1024;
const MOST_BYTES_EACH = 2048;
const MOST_BYTES_IN_ALL = 128 * 1024;
const READ_TIMEOUT_MS = 3000;

/** Each Job's share of the room that logs have in one request's status. */
export const logBudget = (jobCount: number): number =>
  Math.min(MOST_BYTES_EACH, Math.floor(MOST_BYTES_IN_ALL / jobCount));

/** The end of a log, without what would disturb a terminal or swell in JSON. */
export function tailOf(log: string, maxBytes: number): string {
  const printable = stripVTControlCharacters(log).replace(/[^\P{Cc}\n\t]/gu, '');
  // A character that the cut went through is decoded as U+FFFD.
  return Buffer.from(printable.trimEnd())
    .subarray(-maxBytes)
    .toString()
    .replace(/^\uFFFD+/, '');
}

function troubleOf(pod: Pod): string | undefined {
  const { terminated, waiting } = pod.status?.containerStatuses?.[0]?.state ?? {};
  if (terminated?.exitCode) return `exit code ${terminated.exitCode}`;
  return waiting?.reason;
}

/** What a Job's pod has to say. An outcome never depends on it: the pod may be gone, or its node silent. */
export async function readPod(
  client: KubeClient,
  job: Job,
  maxBytes: number,
): Promise<{ log?: string; trouble?: string }> {
  const labelSelector = { 'batch.kubernetes.io/controller-uid': job.metadata.uid ?? '' };
  const [pod] = await client
    .list(pods, { namespace: job.metadata.namespace, labelSelector, timeoutMs: READ_TIMEOUT_MS })
    .catch(() => []);
  if (!pod) return {};
  const query = { container: 'hook', tailLines: TAIL_LINES, limitBytes: MOST_BYTES_READ };
  const log = await client
    .requestText('GET', objectPath(pods, pod.metadata, 'log'), { query, timeoutMs: READ_TIMEOUT_MS })
    .catch(() => '');
  return { log: tailOf(log, maxBytes) || undefined, trouble: troubleOf(pod) };
}
