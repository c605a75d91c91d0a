import {
  drbdResources,
  LABELS,
  SERVICE_ACCOUNTS,
  serviceAccountUser,
  SYSTEM_NAMESPACE,
  vmKey,
} from '@site-recovery/api';
import { createLogger, EventRecorder, isNotFound, KubeClient } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import { someOf } from '@site-recovery/rules';
import { parseTimeout, parseVms, usageError, type VmName } from '../cli/arguments.ts';
import { confirm } from '../cli/confirm.ts';
import { CliError, explain } from '../cli/errors.ts';
import { Output } from '../cli/output.ts';
import { count, paint } from '../cli/text.ts';
import { connect, type GlobalOptions } from '../connect.ts';
import { ACTIONS, type Action, type Subject } from './actions.ts';
import { Copy } from './copy.ts';

export interface EmergencyOptions extends GlobalOptions {
  all?: boolean;
  dryRun?: boolean;
  acceptRisk?: boolean;
  timeout?: string;
}

async function readSubjects(client: KubeClient): Promise<Map<string, Subject>> {
  const listed = await client.list(drbdResources).catch((error: unknown) => {
    if (!isNotFound(error)) throw error;
    throw usageError(
      `${client.server} is not a workload cluster`,
      "Give that cluster's own --kubeconfig or --context.",
    );
  });
  const resources = new Map(listed.map((resource) => [vmKey(resource.metadata), resource]));
  const vms = await client.list(virtualMachines, { labelSelector: LABELS.protected });
  return new Map(vms.map((vm) => [vmKey(vm.metadata), { vm, resource: resources.get(vmKey(vm.metadata)) }]));
}

function choose(action: Action, named: VmName[], subjects: Map<string, Subject>): Subject[] {
  if (named.length === 0) return [...subjects.values()].filter((one) => !action.refusal(one) && action.isNeeded(one));
  return named.map(vmKey).map((key) => {
    const subject = subjects.get(key);
    const refusal = subject ? action.refusal(subject) : 'this cluster has no such protected VM';
    if (!subject || refusal) throw new CliError(`${key}: ${refusal}`, 'Nothing was changed.');
    return subject;
  });
}

export async function runEmergency(
  name: keyof typeof ACTIONS,
  names: string[],
  options: EmergencyOptions,
): Promise<void> {
  if (names.length > 0 === Boolean(options.all)) throw usageError('name the VMs or give --all, but not both');
  const [action, named, timeoutMs] = [ACTIONS[name], parseVms(names), parseTimeout(options.timeout)];
  const { client, config } = connect(options);
  const output = new Output(options);
  const subjects = choose(action, named, await readSubjects(client));
  const keys = subjects.map(({ vm }) => vmKey(vm.metadata));
  if (subjects.length === 0) return output.result([], `No VM on ${client.server} needs it.`);

  output.say(`Emergency ${name} on ${client.server}: ${someOf(keys, 50)}`);
  output.say(`${paint('red', 'Risk:')} ${action.risk}`);
  for (const subject of subjects) {
    const warning = action.warning?.(subject);
    if (warning) output.warn(`${vmKey(subject.vm.metadata)}: ${warning}`);
  }
  if (options.dryRun) return output.result(keys.map((vm) => ({ vm, done: false })));
  const confirmation = { yes: options.acceptRisk, flag: '--accept-risk', typed: name };
  await confirm(`This overrides arbitration for ${count(subjects.length, 'VM')}.`, confirmation);

  // The guards let only Site Recovery's own accounts make these changes. The audit log names both users.
  const impersonate = { user: serviceAccountUser(SYSTEM_NAMESPACE, SERVICE_ACCOUNTS.manager) };
  const asManager = new KubeClient(config, { fieldManager: 'tsrctl', impersonate, timeoutMs: 60_000 });
  const events = new EventRecorder(client, 'tsrctl', createLogger('tsrctl'));
  const results = await Promise.all(
    subjects.map(async ({ vm }) => {
      const { namespace, name: vmName } = vm.metadata;
      const key = vmKey(vm.metadata);
      try {
        await action.perform(new Copy(asManager, { namespace, name: vmName }, timeoutMs));
      } catch (error) {
        return { vm: key, error: explain(error) };
      }
      events.warning(vm, 'Emergency', `tsrctl emergency ${name} was run: the VM ${action.outcome}`);
      output.say(`${key} ${action.outcome}.`);
      return { vm: key };
    }),
  );
  await events.flush();
  output.result(results.map(({ vm, error }) => ({ vm, done: !error, error: error?.message })));
  const [first, ...others] = results.flatMap(({ error }) => error ?? []);
  for (const { message } of others) output.warn(message);
  if (first) throw first;
}
