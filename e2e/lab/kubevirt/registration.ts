// How the API server reaches virt-api, whether that is the stand-in or the real one.
import type { Manifest } from '../manifest.ts';
import { LOCALHOST } from '../network/loopback.ts';
import { KUBEVIRT_NAMESPACE } from './account.ts';

export const SUBRESOURCE_GROUP = 'subresources.kubevirt.io';

/** The API server asks the egress proxy for this name, and nothing ever looks it up. */
export const VIRT_API_HOST = 'virt-api.lab.invalid';

export interface Webhook {
  name: string;
  /** virt-api's own. Those with `-mutate` in it change objects. */
  path: string;
  group?: string;
  resource: string;
  operations?: string[];
  /** In CEL. */
  onlyIf?: string;
}

export const WEBHOOKS = {
  vmDefaults: { name: 'virtualmachines-mutator', path: '/virtualmachines-mutate', resource: 'virtualmachines' },
  vmRules: { name: 'virtualmachine-validator', path: '/virtualmachines-validate', resource: 'virtualmachines' },
  migrations: {
    name: 'migration-create-validator',
    path: '/migration-validate-create',
    resource: 'virtualmachineinstancemigrations',
    operations: ['CREATE'],
  },
  evictions: {
    name: 'virt-launcher-eviction-interceptor',
    path: '/pod-eviction-validate',
    group: '',
    resource: 'pods/eviction',
    onlyIf: "['virt-launcher', 'hp-volume-'].exists(prefix, request.name.startsWith(prefix))",
  },
} satisfies Record<string, Webhook>;

export function virtApiRegistration(webhooks: readonly Webhook[], port: number, certificate: string): Manifest[] {
  const caBundle = Buffer.from(certificate).toString('base64');
  const configuration = (kind: string, name: string, mutates: boolean): Manifest => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: `${kind}WebhookConfiguration`,
    metadata: { name },
    webhooks: webhooks
      .filter(({ path }) => path.includes('-mutate') === mutates)
      .map(({ name, path, group = 'kubevirt.io', resource, operations = ['CREATE', 'UPDATE'], onlyIf }) => ({
        name: `${name}.kubevirt.io`,
        clientConfig: { url: `https://${LOCALHOST}:${port}${path}`, caBundle },
        rules: [{ apiGroups: [group], apiVersions: ['*'], resources: [resource], operations }],
        matchConditions: onlyIf ? [{ name: 'applies', expression: onlyIf }] : undefined,
        admissionReviewVersions: ['v1'],
        sideEffects: 'NoneOnDryRun',
        timeoutSeconds: 30,
      })),
  });
  const service = { namespace: KUBEVIRT_NAMESPACE, name: 'virt-api' };
  return [
    configuration('Mutating', 'virt-api-mutator', true),
    configuration('Validating', 'virt-api-validator', false),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: service,
      spec: { type: 'ExternalName', externalName: VIRT_API_HOST },
    },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1.${SUBRESOURCE_GROUP}` },
      spec: {
        group: SUBRESOURCE_GROUP,
        version: 'v1',
        service,
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 1000,
        versionPriority: 15,
      },
    },
  ];
}
