import type { OwnerReference } from '@site-recovery/api';
import { Controller, ignoreNotFound, type Stored } from '@site-recovery/kube';
import {
  managerRegistrationName,
  programName,
  resourceOf,
  webhookServiceOf,
  ZONE_LABEL,
  type Manifest,
} from '@site-recovery/manifests';
import type { OperatorContext } from '../context.ts';
import { ownRole } from './owner.ts';

/** All that an uninstall must remove. A hosted manager's registrations carry our labels, but are the platform's. */
function dependentsOf({ program, settings, services, mutating, validating }: OperatorContext): Stored<Manifest>[] {
  const isDependent = ({ metadata: { name, labels } }: Manifest): boolean =>
    name === programName('operator') ||
    (!settings.hostedManagers && name === managerRegistrationName(labels?.[ZONE_LABEL] ?? ''));
  const service = services.get(webhookServiceOf('operator', program.namespace, settings));
  return [...[...mutating.list(), ...validating.list()].filter(isDependent), ...(service ? [service] : [])];
}

async function adopt({ program }: OperatorContext, object: Stored<Manifest>, role: OwnerReference): Promise<void> {
  const { resourceVersion, ownerReferences = [] } = object.metadata;
  if (ownerReferences.some(({ uid }) => uid === role.uid)) return;
  const metadata = { resourceVersion, ownerReferences: [...ownerReferences, role] };
  await program.client.patch(resourceOf(object), object.metadata, { metadata }).catch(ignoreNotFound);
}

/**
 * OLM deletes the old version's role as soon as the new pod is ready, which is before that pod leads. So every pod
 * makes its own role an owner of what the old one owns, and is not ready until it has.
 */
export function startAdoption(context: OperatorContext): void {
  const { program, bindings, services, mutating, validating } = context;
  const key = programName('operator');
  let hasAdopted = false;
  program.health.addReadyCheck('role-owns-webhooks', () => hasAdopted);
  const controller = new Controller({
    name: 'adoption',
    log: program.log,
    reconcile: async () => {
      const role = await ownRole(context);
      await Promise.all(dependentsOf(context).map((object) => adopt(context, object, role)));
      hasAdopted = true;
    },
  })
    .watch(bindings, ({ subjects }) => (subjects?.some((each) => each.namespace === program.namespace) ? key : []))
    // A leader of an earlier version may write its own owners back.
    .watch(services, () => key)
    .watch(mutating, () => key)
    .watch(validating, () => key);
  controller.add(key);
  program.run(controller);
}
