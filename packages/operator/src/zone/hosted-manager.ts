// A manager that a platform runs. Its pod may be on another cluster, so it is judged by whether its webhooks answer.
import { derivedName, hooks, LABELS, PRODUCT, type Problem } from '@site-recovery/api';
import { errorMessage } from '@site-recovery/kube';
import { ZONE_LABEL } from '@site-recovery/manifests';
import type { OperatorContext } from '../context.ts';
import { isHandedOver } from '../self/webhooks.ts';
import type { ManagerState } from './manager.ts';

const notReady = (message: string): Problem => ({ reason: 'ManagerNotReady', message });

/** A dry run takes the API server's own path to the manager, and checks the certificate as it does. */
async function admissionProblem(
  { program, settings }: OperatorContext,
  namespace: string,
): Promise<Problem | undefined> {
  const hook = { metadata: { namespace, name: derivedName(PRODUCT, 'probe') }, spec: { image: settings.image } };
  try {
    await program.client.create(hooks, hook, { dryRun: true });
    return undefined;
  } catch (error) {
    const advice = "Check the platform's manager pod, its Service and its certificate";
    return notReady(`the hosted manager does not admit a trial Hook (${errorMessage(error)}). ${advice}`);
  }
}

export async function hostedManagerState(context: OperatorContext, namespace: string): Promise<ManagerState> {
  if (!context.settings.webhook.enabled) return { admits: true };
  if (!isHandedOver(context, namespace)) {
    const labels = `${LABELS.partOf}=${PRODUCT} and ${ZONE_LABEL}=${namespace}`;
    const message = `managers are hosted: waiting for the platform's ValidatingWebhookConfiguration, labelled ${labels}`;
    return { admits: false, problem: notReady(message) };
  }
  const problem = await admissionProblem(context, namespace);
  return { admits: !problem, problem };
}
