// The VM as the replica's site is to have it.
import { isCopy, LABELS, type Problem } from '@site-recovery/api';
import { jsonEqual, secrets, type Secret } from '@site-recovery/kube';
import { fitTo, type Fitted, type VirtualMachine } from '@site-recovery/kubevirt';
import type { Catalog } from '../catalog.ts';
import type { Facts } from '../facts.ts';
import { overrideOf } from '../override.ts';

export function fitToReplica(facts: Facts, here: Catalog, vm: VirtualMachine): Fitted {
  const { zone, active, replica } = facts;
  const { namespace } = vm.metadata;
  const readSecret = (name: string): Secret['data'] =>
    (here.dependencies.Secret.get({ namespace, name }) as Secret | undefined)?.data;
  return fitTo(
    {
      site: replica.site,
      override: overrideOf(facts),
      subnets: zone.spec.mappings?.subnets,
      readSecret,
      instance: active.vmi,
      existing: replica.vm,
    },
    vm,
  );
}

/** It is labelled as any other copy that a VM needs, and so goes when none does. */
export async function provideNetworkSecret(there: Catalog, { vm, secret }: Fitted): Promise<Problem[]> {
  if (!secret) return [];
  const [target, { data }] = [{ namespace: vm.metadata.namespace, name: secret.name }, secret];
  const { client, name: site } = there.site;
  const existing = (await there.find(there.dependencies.Secret, target)) as Secret | undefined;
  if (existing && jsonEqual(existing.data, data)) return [];
  if (existing && !isCopy(existing)) {
    const message = `Secret ${secret.name} on ${site}, which is to hold the VM's network data, is not Site Recovery's. Rename or delete it.`;
    return [{ reason: 'NameTaken', message }];
  }
  const labels = { [LABELS.copy]: 'true', [LABELS.dependency]: 'true' };
  await (existing
    ? client.patch(secrets, target, { data })
    : client.create(secrets, { metadata: { ...target, labels }, data }));
  return [];
}

export function standbyIsFailing(facts: Facts, failure: string): Problem {
  const name = overrideOf(facts)?.instancetype?.name;
  const hint = name && failure.includes(name) ? ` (instancetype ${name} is from the request's spec.overrides)` : '';
  return {
    reason: 'StandbyFailing',
    message: `KubeVirt on ${facts.replica.name} says of the standby: ${failure}${hint}`,
  };
}
