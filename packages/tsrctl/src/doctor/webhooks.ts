// Follows a webhook call from its registration, through the Service and the pod, to the certificate.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import {
  errorMessage,
  isConditionTrue,
  isSelected,
  mutatingWebhookConfigurations,
  pods,
  secrets,
  services,
  validatingWebhookConfigurations,
  type KubeClient,
  type Pod,
  type Resource,
} from '@site-recovery/kube';
import {
  mayFailOpen,
  selectorOf,
  textsOf,
  webhookServiceOf,
  type ControlPlane,
  type Settings,
  type Webhook,
} from '@site-recovery/manifests';
import type { Finding } from './findings.ts';

export interface WebhookServer {
  /** Such as `manager in dr-prod-dr`. */
  subject: string;
  program: ControlPlane;
  client: KubeClient;
  namespace: string;
  registration: string;
  settings: Settings;
}

type Fault = Omit<Finding, 'subject'>;

const isReady = ({ status }: Pod): boolean => isConditionTrue(status?.conditions, 'Ready');

const podsOf = ({ client, namespace, program }: WebhookServer): Promise<Pod[]> =>
  client.list(pods, { namespace, labelSelector: selectorOf(program) });

const isHosted = ({ program, settings }: WebhookServer): boolean => program === 'manager' && settings.hostedManagers;

function describePod({ metadata, status }: Pod): string {
  const waiting = status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting;
  return `pod ${metadata.name} is not ready (${waiting?.reason ?? status?.phase ?? 'Pending'})`;
}

export async function checkPod(server: WebhookServer): Promise<Fault[]> {
  const found = await podsOf(server);
  if (isHosted(server) || found.some(isReady)) return [];
  const message = found.map(describePod).join(', ') || `there is no pod with labels ${selectorOf(server.program)}`;
  return [{ cause: 'PodDown', message }];
}

// Judged as Kubernetes builds the endpoints, since a zone's credential cannot read them.
export async function checkService(server: WebhookServer): Promise<Fault[]> {
  if (isHosted(server)) return [];
  const target = webhookServiceOf(server.program, server.namespace, server.settings);
  const service = await server.client.get(services, target);
  const labelSelector = service?.spec?.selector;
  if (labelSelector && (await podsOf(server)).some((pod) => isReady(pod) && isSelected(pod, { labelSelector })))
    return [];
  return [
    { cause: 'NoEndpoints', message: `Service ${target.name} ${service ? 'has no ready endpoint' : 'does not exist'}` },
  ];
}

async function registrationsOf({
  client,
  registration: name,
}: WebhookServer): Promise<{ label: string; webhooks?: Webhook[] }[]> {
  const read = async (kind: Resource<{ webhooks?: Webhook[] }>): Promise<{ label: string; webhooks?: Webhook[] }> => ({
    label: `${kind.kind} ${name}`,
    webhooks: (await client.get(kind, { name }))?.webhooks,
  });
  return Promise.all([read(mutatingWebhookConfigurations), read(validatingWebhookConfigurations)]);
}

export async function checkRegistrations(server: WebhookServer): Promise<Fault[]> {
  const expected = webhookServiceOf(server.program, server.namespace, server.settings);
  const faultOf = ({ name, failurePolicy, clientConfig: { service } }: Webhook): string | undefined => {
    if (failurePolicy !== 'Fail' && !mayFailOpen(name, { service: expected }))
      return `lets writes past when ${name} fails`;
    const isOurs =
      service?.name === expected.name && service.namespace === expected.namespace && service.port === expected.port;
    return isOurs || isHosted(server)
      ? undefined
      : `does not send ${name} to Service ${expected.name}, port ${expected.port}`;
  };
  return (await registrationsOf(server)).flatMap(({ label, webhooks }) => {
    const fault = webhooks ? webhooks.map(faultOf).find(Boolean) : 'is missing or empty';
    return fault ? [{ cause: 'RegistrationWrong', message: `${label} ${fault}` }] : [];
  });
}

function isTrusted(leaf: X509Certificate, { clientConfig: { caBundle = '' } }: Webhook): boolean {
  const blocks = Buffer.from(caBundle, 'base64')
    .toString()
    .split(/(?<=-----END CERTIFICATE-----)/);
  return blocks.some((block) => {
    try {
      return leaf.verify(new X509Certificate(block).publicKey);
    } catch {
      return false;
    }
  });
}

function certificateFault(files: Record<string, string>, host: string, webhooks: Webhook[]): string | undefined {
  let leaf: X509Certificate;
  try {
    leaf = new X509Certificate(files['tls.crt'] ?? '');
    if (!leaf.checkPrivateKey(createPrivateKey(files['tls.key'] ?? ''))) return 'holds the key of another certificate';
  } catch {
    return 'is missing, or holds no certificate and key';
  }
  if (Date.parse(leaf.validTo) < Date.now()) return `expired on ${leaf.validTo}`;
  if (!leaf.checkHost(host, { subject: 'never' })) return `is not valid for ${host}`;
  const distrusting = webhooks.find((webhook) => !isTrusted(leaf, webhook));
  return distrusting && `is not signed by a CA in the caBundle of ${distrusting.name}`;
}

export async function checkCertificate(server: WebhookServer): Promise<Fault[]> {
  if (isHosted(server)) return [];
  const { client, program, namespace, settings } = server;
  const name = settings.webhook.certSecretName;
  const webhooks = (await registrationsOf(server)).flatMap((each) => each.webhooks ?? []);
  const host = `${webhookServiceOf(program, namespace, settings).name}.${namespace}.svc`;
  const fault = certificateFault(textsOf(await client.get(secrets, { namespace, name })), host, webhooks);
  return fault ? [{ cause: 'CertificateInvalid', message: `Secret ${name} ${fault}` }] : [];
}

/** Has the API server make a real call. The dry run's empty object is refused either way: what counts is by whom. */
export async function checkCall(
  { client }: WebhookServer,
  kind: Resource<unknown>,
  namespace: string,
): Promise<Fault[]> {
  const probe = { metadata: { namespace, name: 'tsrctl-doctor' }, spec: {} };
  const message = await client.create(kind, probe, { dryRun: true, timeoutMs: 15_000 }).then(() => '', errorMessage);
  return message.includes('failed calling webhook') ? [{ cause: 'WebhookUnreachable', message }] : [];
}
