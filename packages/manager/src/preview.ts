// Answers a dry run with what the controller would make of the request, so that there is no second copy of its check.
import {
  failoverRequests,
  LEAVES_BEHIND,
  protectionRequests,
  refusalWarning,
  testFailovers,
  type FailoverRequest,
  type Problem,
  type ProtectionRequest,
  type TestFailover,
} from '@site-recovery/api';
import { errorMessage, pause, type Stored } from '@site-recovery/kube';
import { byCause, describeCause, type Judged } from '@site-recovery/rules';
import type { Preview } from './admission/index.ts';
import { check as checkDrill } from './drill/check.ts';
import { check } from './failover/check.ts';
import { askTarget, observeRequest } from './failover/observe.ts';
import { examineVm } from './protection/joining/take-on-disks.ts';
import { observe } from './protection/facts.ts';
import { together } from './protection/status/status.ts';
import type { Inspector } from './verdict/observe.ts';
import { verdictOn } from './verdict/verdict.ts';

/** Well within the time that an API server gives a webhook. */
const TIME_LIMIT_MS = 5000;
/** A request that is applied with many others shares their listing of its namespace. */
const LISTING_AGE_MS = 2000;
/** An API server cuts every warning short once they come to 4,096 characters. */
const [LONGEST_REFUSAL, LONGEST_WARNING, MOST_WARNINGS] = [1200, 450, 5];

interface Findings {
  refusal?: Problem;
  warnings?: string[];
}

function judgeFailover(inspector: Inspector, request: FailoverRequest): Findings {
  const facts = observeRequest(inspector, request, Infinity);
  if ('reason' in facts) return { refusal: facts };
  const verdict = verdictOn(facts, true);
  const outcome = check(facts, verdict);
  if (outcome.type === 'complete') return { warnings: [outcome.message] };
  const skipped = byCause(verdict.skipped).map((cause) => `${LEAVES_BEHIND} ${describeCause(cause, 5)}`);
  return {
    refusal: outcome.type === 'begin' ? undefined : outcome,
    warnings: [...skipped, ...verdict.warnings.map(({ message }) => message)],
  };
}

async function previewFailover(inspector: Inspector, request: FailoverRequest): Promise<Findings> {
  const facts = observeRequest(inspector, request, Infinity);
  if (!('reason' in facts)) await askTarget(inspector, facts);
  return judgeFailover(inspector, request);
}

async function previewDrill({ context, arbiter }: Inspector, drill: Stored<TestFailover>): Promise<Findings> {
  const outcome = await checkDrill(context, arbiter, drill);
  return 'transient' in outcome ? { refusal: outcome } : { warnings: outcome.warnings };
}

async function previewProtection(
  { context, arbiter, catalogs }: Inspector,
  request: Stored<ProtectionRequest>,
): Promise<Findings> {
  const zone = context.zone();
  if (!zone) return {};
  const facts = await observe(catalogs, { request, zone, assessment: arbiter.assess(request) });
  const away = [facts.active, facts.replica].find(({ reachable }) => !reachable);
  if (away) return { warnings: [`not checked: ${away.name} cannot be reached`] };
  // The copies that an earlier manager made are adopted as they are.
  if (facts.active.resource ?? facts.replica.resource) return {};
  return { refusal: together((await examineVm(facts, catalogs, performance.now() - LISTING_AGE_MS)).problems) };
}

const PREVIEWS: Record<string, ((inspector: Inspector, object: never) => Promise<Findings>) | undefined> = {
  [failoverRequests.kind]: previewFailover,
  [testFailovers.kind]: previewDrill,
  [protectionRequests.kind]: previewProtection,
};

async function inTime(findings: Promise<Findings>): Promise<Findings> {
  const timer = new AbortController();
  const late = pause(TIME_LIMIT_MS, timer.signal).then(() => ({
    warnings: [`not checked: that took over ${TIME_LIMIT_MS / 1000}s`],
  }));
  const answered = findings.catch((error: unknown) => ({ warnings: [`not checked: ${errorMessage(error)}`] }));
  return Promise.race([answered, late]).finally(() => timer.abort());
}

/** A warning is one line of printable text. */
const fitted = (text: string, most: number): string => text.replace(/\p{Cc}+/gu, ' ').slice(0, most);

function asWarnings({ refusal, warnings = [] }: Findings): string[] {
  return [
    ...warnings.slice(0, MOST_WARNINGS).map((warning) => fitted(warning, LONGEST_WARNING)),
    ...(refusal ? [fitted(refusalWarning(refusal), LONGEST_REFUSAL)] : []),
  ];
}

const isUnplanned = (kind: string, object: Judged): object is FailoverRequest =>
  kind === failoverRequests.kind && (object as FailoverRequest).spec.mode === 'unplanned';

export const previewOf =
  (inspector: Inspector): Preview =>
  async ({ kind }, object, isDryRun) => {
    const preview = PREVIEWS[kind];
    if (isDryRun && preview) return asWarnings(await inTime(preview(inspector, object as never)));
    // An unplanned request goes on whatever it is warned of, so its user hears that at once. This asks no site.
    return isUnplanned(kind, object) ? asWarnings({ warnings: judgeFailover(inspector, object).warnings }) : [];
  };
