import {
  findCondition,
  GROUP_VERSION,
  protectionRequests,
  requestNameFor,
  vmKey,
  type PeerLossPolicy,
  type ProtectionRequest,
} from '@site-recovery/api';
import { byCause, describeCause, someOf } from '@site-recovery/rules';
import { dryRun as check, effectOfProtecting } from '@site-recovery/views';
import { parseTimeout, type VmName } from '../cli/arguments.ts';
import { confirm } from '../cli/confirm.ts';
import { CliError } from '../cli/errors.ts';
import { inBatches } from '../cli/in-batches.ts';
import { listOf, Output } from '../cli/output.ts';
import { count } from '../cli/text.ts';
import { connect } from '../connect.ts';
import { clusterOf, readZone, requestsByVm } from '../zone.ts';
import { followRequests } from './follow-requests.ts';
import { joinGroup, parseTier, type GroupOptions } from './join-group.ts';
import { selectVms, type SelectionOptions } from './select.ts';

export interface ProtectOptions extends SelectionOptions, GroupOptions {
  from: string;
  restartPolicy?: 'Automatic' | 'Manual';
  onPeerLoss?: PeerLossPolicy;
}

function freeName(vm: VmName, taken: Set<string>): string {
  const name = requestNameFor(vm, (each) => taken.has(each));
  taken.add(name);
  return name;
}

type RequestTest = (request: ProtectionRequest | undefined) => boolean;

const isProtected: RequestTest = (request) => request?.status?.phase === 'Protected';
const hasFailed: RequestTest = (request) => request?.status?.phase === 'Failed';
/** A VM whose site is down is not Protected again until that is back, and needs a group to fail over in. */
const mayJoin: RequestTest = (request) =>
  isProtected(request) || (!!request?.status?.protectedAt && !hasFailed(request));

export async function protect(names: string[], options: ProtectOptions): Promise<void> {
  const { restartPolicy, onPeerLoss, dryRun } = options;
  const [timeoutMs, tier] = [parseTimeout(options.timeout), parseTier(options)];
  const vms = await selectVms(names, options);
  const session = connect(options);
  const { client, namespace } = session;
  const output = new Output(options);
  const sourceCluster = clusterOf(await readZone(session), options.from).name;

  const known = await requestsByVm(session);
  const taken = new Set([...known.values()].map(({ metadata }) => metadata.name));
  const existing = vms.flatMap((vm) => known.get(vmKey(vm)) ?? []);
  const leaving = existing
    .filter(({ metadata }) => metadata.deletionTimestamp)
    .map(({ spec }) => vmKey(spec.virtualMachine));
  if (leaving.length > 0)
    throw new CliError(`${someOf(leaving)} is still being unprotected`, 'Try again when that has ended.');
  for (const { metadata, spec } of existing) {
    output.say(`${vmKey(spec.virtualMachine)} has ProtectionRequest ${metadata.name} already, which is left as it is.`);
  }
  const wanted = vms
    .filter((vm) => !known.has(vmKey(vm)))
    .map((virtualMachine): ProtectionRequest => ({
      apiVersion: GROUP_VERSION,
      kind: protectionRequests.kind,
      metadata: { namespace, name: freeName(virtualMachine, taken) },
      spec: { sourceCluster, virtualMachine, restartPolicy, replicationConfig: onPeerLoss && { onPeerLoss } },
    }));

  const joining = options.group === undefined ? undefined : { name: options.group, sourceCluster, tier };
  async function join(members: VmName[]): Promise<void> {
    if (!joining || members.length === 0) return;
    await joinGroup(session, joining, members, false);
    output.say(
      `Put ${count(members.length, 'VM')} in group ${joining.name}. Do the same wherever you keep its manifest.`,
    );
  }
  if (joining) await joinGroup(session, joining, vms, true);
  const checks = await inBatches(wanted, (request) => check(client, protectionRequests, request));
  if (wanted.length > 0) {
    output.say(
      `To protect on ${sourceCluster}: ${someOf(
        wanted.map(({ spec }) => vmKey(spec.virtualMachine)),
        50,
      )}`,
    );
    output.say(effectOfProtecting(restartPolicy));
  }
  if (joining) {
    const later = options.wait
      ? 'once it is Protected'
      : 'at once, and the group cannot fail over until it is Protected';
    const when = wanted.length === 0 && existing.every(mayJoin) ? 'at once' : later;
    output.say(`Each joins group ${joining.name}${tier === undefined ? '' : ` in tier ${tier}`} ${when}.`);
  }
  for (const warning of new Set(
    checks.flatMap(({ warnings }) => warnings.filter((text) => text.startsWith('not checked'))),
  ))
    output.warn(warning);
  const obstacles = byCause(
    wanted.flatMap(({ spec }, index) => {
      const problem = checks[index]?.refusal;
      return problem ? { namespace: '', ...spec.virtualMachine, problem } : [];
    }),
  );
  if (dryRun) output.result(listOf(wanted));
  // A request waits for what it lacks, but nobody should be left watching one whose VM is misspelt.
  if (obstacles.some(({ reason }) => dryRun || (options.wait && reason === 'VirtualMachineNotFound'))) {
    const next = dryRun ? undefined : 'Nothing was changed. To protect a VM that is yet to be created, add --no-wait.';
    throw new CliError(obstacles.map((cause) => `cannot protect ${describeCause(cause)}`).join('\n'), next);
  }
  if (dryRun) return;
  for (const cause of obstacles) output.warn(`protection will wait for ${describeCause(cause)}`);
  if (wanted.length > 0) await confirm(`Protect ${count(wanted.length, 'VM')}?`, options);
  const requests = [...existing, ...(await inBatches(wanted, (request) => client.create(protectionRequests, request)))];
  if (!options.wait) await join(vms);
  if (!options.wait) return output.result(listOf(requests), `Created ${count(wanted.length, 'ProtectionRequest')}.`);

  const isDone = joining ? mayJoin : isProtected;
  const hasSettled: RequestTest = (request) => isDone(request) || hasFailed(request);
  const ended = await followRequests(session, { output, timeoutMs }, requests, hasSettled);
  const done = new Set(
    ended.flatMap((request) => (request && isDone(request) ? vmKey(request.spec.virtualMachine) : [])),
  );
  await join(vms.filter((vm) => done.has(vmKey(vm))));
  output.result(listOf(ended.filter(Boolean)));
  const failed = ended.filter((request) => !isDone(request));
  if (failed.length === 0) return;
  const why = findCondition(failed[0], 'Ready')?.message ?? 'its request was deleted';
  throw new CliError(`${count(failed.length, 'VM')} could not be protected: ${why}`);
}
