import { Controller } from '@site-recovery/kube';
import {
  controlPlaneService,
  operatorRegistrations,
  programName,
  webhookServiceOf,
  ZONE_LABEL,
} from '@site-recovery/manifests';
import { keepCertificate } from '../certificates/keeper.ts';
import type { OperatorContext } from '../context.ts';
import { installationOwners, ownedBy } from './owner.ts';

const CHECK_INTERVAL_MS = 5000;

/** Whether the operator has stopped refusing our kinds in this namespace, and left them to its manager. */
export function isHandedOver({ validating }: OperatorContext, namespace: string): boolean {
  const selectors = validating
    .get(programName('operator'))
    ?.webhooks?.map(({ namespaceSelector }) => namespaceSelector);
  return selectors?.some((selector) => selector?.matchExpressions?.[0]?.values?.includes(namespace)) ?? false;
}

async function keepOwnWebhooks(context: OperatorContext): Promise<void> {
  const { program, settings, deployer, validating } = context;
  const { namespace, log } = program;
  const owners = await installationOwners(context);
  const service = webhookServiceOf('operator', namespace, settings);
  const managed = validating.list().flatMap(({ metadata }) => metadata.labels?.[ZONE_LABEL] ?? []);
  await deployer.converge(ownedBy(owners, controlPlaneService('operator', namespace, settings)));
  await keepCertificate({
    deployer,
    settings,
    log,
    namespace,
    labels: { zone_namespace: '', site: '' },
    registrations: (caBundle) =>
      operatorRegistrations(managed, { service, caBundle }).map((each) => ownedBy(owners, each)),
  });
}

/** Keeps the operator's own Service, certificate and registrations. */
export function startOwnWebhooks(context: OperatorContext): void {
  const { program, secrets, mutating, validating } = context;
  const key = programName('operator');
  const controller = new Controller({
    name: 'own-webhooks',
    log: program.log,
    reconcile: async () => {
      await keepOwnWebhooks(context);
      return { requeueAfterMs: CHECK_INTERVAL_MS };
    },
  })
    .watch(mutating, () => key)
    .watch(validating, () => key)
    .watch(secrets, ({ metadata }) => (metadata.namespace === program.namespace ? key : undefined));
  controller.add(key);
  program.run(controller);
}
