import {
  clusterName,
  failoverRequests,
  peerOf,
  recoverySteps,
  vmKey,
  type FailoverMode,
  type FailoverRequest,
} from '@site-recovery/api';
import { usageError } from '../cli/arguments.ts';
import { Output } from '../cli/output.ts';
import { count } from '../cli/text.ts';
import { connect } from '../connect.ts';
import { requestsByVm } from '../protect/select.ts';
import { clusterOf, readGroup, readZone } from '../zone.ts';
import { describeSteps, doubtAbout, plannedVms } from './describe-plan.ts';
import { carryOut, type OperationOptions } from './operation.ts';

export interface FailoverOptions extends OperationOptions {
  to: string;
  mode: FailoverMode;
  acceptDataLoss?: boolean;
}

const logsOfFailedHooks = ({ status }: FailoverRequest): string[] =>
  (status?.hooks ?? [])
    .filter(({ state, log }) => log && (state === 'Failed' || state === 'TimedOut'))
    .map(({ name, namespace, log = '' }) => `Hook ${name} in ${namespace} ended with:\n${log.replace(/^/gm, '  ')}`);

export async function failover(name: string, options: FailoverOptions): Promise<void> {
  const { mode, acceptDataLoss } = options;
  if (acceptDataLoss && mode === 'planned') {
    throw usageError('a planned failover never loses data', 'Leave out --accept-data-loss, or add --mode unplanned.');
  }
  const session = connect(options);
  const output = new Output(options);
  const zone = await readZone(session);
  const { name: target, clusterID } = clusterOf(zone, options.to);
  const source = clusterName(zone, peerOf(clusterID));
  const [group, requests] = await Promise.all([readGroup(session, name), requestsByVm(session)]);
  const vms = plannedVms(group).map((vm) => ({
    ...vm,
    stays: requests.get(vmKey(vm))?.status?.record?.active === clusterID,
  }));

  const doubt = doubtAbout(group);
  if (doubt) output.warn(doubt);
  if (acceptDataLoss) {
    output.warn(
      `writes that only ${source} has will be missing, and if its VMs still run, both sites will take writes`,
    );
  }
  const heading = vms.every(({ stays }) => stays)
    ? `Group ${name} is on ${target} already. These steps run only if a failed request left them undone.`
    : `Group ${name}: ${mode} failover of ${count(vms.length, 'VM')} from ${source} to ${target}.`;
  await carryOut(session, output, options, {
    resource: failoverRequests,
    spec: { protectionGroupRef: { name }, targetCluster: target, mode, acceptDataLoss },
    purpose: `to-${clusterID}`,
    plan: `${heading}\n\n${describeSteps(recoverySteps(mode, vms, group.spec.hooks), group, vms, { source, target })}\n`,
    question: acceptDataLoss ? `Is ${source} off, and do you accept the loss?` : `Fail ${name} over to ${target}?`,
    typed: acceptDataLoss ? name : undefined,
    condition: 'Completed',
    results: logsOfFailedHooks,
  });
}
