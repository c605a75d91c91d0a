import { currentReplica, type DrbdResource, type Visitor as VisitorReport } from '@site-recovery/api';
import { nextVisitorStep, visitorReportOf, type AccessOperation, type VisitorFacts } from '@site-recovery/arbitration';
import type { Logger } from '@site-recovery/kube';
import type { PathSurvey } from '../access/path-survey.ts';
import { performOnPaths } from '../access/perform.ts';
import type { ReadyNode } from '../node/survey.ts';
import { Pacing } from './pacing.ts';
import { attempt } from './steps.ts';

/** No event tells of a namespace that has appeared or grown, or of a path that has failed. */
const POLL_MS = { awaited: 100, otherwise: 2000 };

export interface VisitOutcome {
  visitor?: { visit: string; report: VisitorReport };
  /** Absent when only an event can change anything. */
  lookAgainInMs?: number;
}

/** One VM's devices on a node that does not have its copy. Calls must not overlap. */
export class Visitor {
  private readonly pacing = new Pacing();

  constructor(
    private readonly name: string,
    private readonly node: ReadyNode,
    private readonly secret: () => Promise<string>,
    private readonly log: Logger,
    private readonly survey: PathSurvey,
  ) {}

  /** Without a DRBDResource, it takes everything away. */
  async converge(nodeName: string, resource: DrbdResource | undefined): Promise<VisitOutcome> {
    const { name, node, secret, survey, pacing, log } = this;
    const resourceUid = resource?.metadata.uid ?? '';
    const place = { ...node, resource: name, resourceUid, survey, secret, minorOf: (): undefined => undefined };
    survey.lookAgain();
    for (;;) {
      const facts = await this.observe(nodeName, resource);
      const resting = new Set<string>();
      const step = nextVisitorStep(facts, (each) => pacing.isResting(each, Date.now()) && !!resting.add(each));
      if (!step) return this.outcome(facts, resting);
      const run = async (): Promise<void> => {
        for (const operation of step.operations) await performOnPaths(operation as AccessOperation, place);
      };
      await attempt(step, run, { pacing, log });
    }
  }

  private async observe(node: string, resource: DrbdResource | undefined): Promise<VisitorFacts> {
    const { placement, replica, visits } = resource?.status ?? {};
    const { address, exports = [], frozen } = currentReplica(resource) ?? {};
    const server = address && placement?.node !== node ? { address, exports, frozen } : undefined;
    return { node, visits, paths: await this.survey.read(), spec: resource?.spec, tenure: replica?.tenure, server };
  }

  private outcome(facts: VisitorFacts, resting: Set<string>): VisitOutcome {
    const now = Date.now();
    const visitor = visitorReportOf(facts);
    if (visitor) visitor.report.problem = this.pacing.problemOf(resting, now)?.message;
    const awaited = visitor?.report.state !== 'Remote' && !visitor?.report.problem;
    const poll = facts.paths.imports.length === 0 ? Infinity : POLL_MS[awaited ? 'awaited' : 'otherwise'];
    const delay = Math.min(this.pacing.nextTryAt(resting) - now, poll);
    return { visitor, lookAgainInMs: delay === Infinity ? undefined : delay };
  }
}
