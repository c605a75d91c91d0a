import { isInFlight, type ProtectionRequest } from '@site-recovery/api';
import { Controller, jsonEqual, type ReconcileResult } from '@site-recovery/kube';
import type { Inspector } from '../verdict/observe.ts';
import { publishCoverage } from './coverage.ts';
import { keepPolicies } from './policies.ts';
import { keepMembers } from './selected-groups.ts';
import { onSelectionChange } from './selection.ts';

const POLL_MS = 5000;

/** Each job reads every VM, so the more there are, the longer their changes are gathered first. */
const gatherMs = (vms: number): number => 100 + 2 * vms;
/** A change of the zone wakes most controllers. */
const COVERAGE_GATHERS = 5;

const courseOf = (request: ProtectionRequest | undefined): unknown =>
  request && [
    request.metadata.labels,
    request.metadata.deletionTimestamp,
    request.status?.phase === 'Protected',
    request.status?.record?.active,
  ];

/** Runs what selects VMs by label: policies, groups with a selector, and the count of what is unprotected. */
export function startFleet(inspector: Inspector): void {
  const { context, catalogs } = inspector;
  const jobs: Record<string, () => Promise<ReconcileResult>> = {
    policies: async () => ((await keepPolicies(inspector)) ? { requeueAfterMs: POLL_MS } : undefined),
    members: () => keepMembers(inspector),
    coverage: async () => {
      const isBusy = context.failovers.list().some(isInFlight);
      return isBusy ? { requeueAfterMs: POLL_MS } : publishCoverage(inspector);
    },
  };
  const controller = new Controller({
    name: 'fleet',
    log: context.program.log,
    reconcile: async (job) => jobs[job]?.(),
  });
  const soon = (): void => {
    const delayMs = gatherMs(context.requests.size);
    for (const job of Object.keys(jobs))
      controller.addAfter(job, job === 'coverage' ? COVERAGE_GATHERS * delayMs : delayMs);
  };

  onSelectionChange(catalogs, soon);
  context.requests.onChange((request, old) => jsonEqual(courseOf(request), courseOf(old)) || soon());
  context.failovers.onChange((request, old) => request?.status?.phase === old?.status?.phase || soon());
  context.zones.onSpecChange(soon);
  context.policies.onSpecChange(soon);
  context.groups.onSpecChange(() => controller.add('members'));
  context.plans.onSpecChange(() => controller.add('members'));
  soon();
  context.program.run(controller);
}
