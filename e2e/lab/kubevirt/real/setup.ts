// As much of virt-operator's work as virt-api and virt-controller need.
import { pods, type KubeClient } from '@site-recovery/kube';
import { applyAll } from '../../manifest.ts';
import { LOCALHOST } from '../../network/loopback.ts';
import { waitFor } from '../../wait-for.ts';
import { KUBEVIRT_NAMESPACE, type AccountName } from '../account.ts';
import { kindOf } from '../objects.ts';
import type { Webhook } from '../registration.ts';
import { POD_ROLES, ROLE_LABEL } from '../virt-view.ts';

const namespace = KUBEVIRT_NAMESPACE;
const RBAC = 'rbac.authorization.k8s.io';
const ACCOUNTS: AccountName[] = ['kubevirt-apiserver', 'kubevirt-controller'];
const VMIS = 'virtualmachineinstances';

const validating = (resource: string, group?: string): Webhook => ({
  name: `${resource}-validator`,
  path: `/${resource}-validate`,
  resource,
  group,
});

/** Those that only the real virt-api answers. */
export const REAL_WEBHOOKS: Webhook[] = [
  { name: `${VMIS}-mutator`, path: `/${VMIS}-mutate`, resource: VMIS },
  { name: `${VMIS}-create-validator`, path: `/${VMIS}-validate-create`, resource: VMIS, operations: ['CREATE'] },
  { name: `${VMIS}-update-validator`, path: `/${VMIS}-validate-update`, resource: VMIS, operations: ['UPDATE'] },
  {
    name: 'migrations-mutator',
    path: '/migration-mutate-create',
    resource: 'virtualmachineinstancemigrations',
    operations: ['CREATE'],
  },
  { name: 'status-validator', path: '/status-validate', resource: 'virtualmachines/status' },
  ...['snapshots', 'restores'].map((what) => validating(`virtualmachine${what}`, 'snapshot.kubevirt.io')),
  ...['instancetypes', 'clusterinstancetypes', 'preferences', 'clusterpreferences'].map((what) =>
    validating(`virtualmachine${what}`, 'instancetype.kubevirt.io'),
  ),
];

const binding = (name: string, role: string, subjects: object[]): object => ({
  apiVersion: `${RBAC}/v1`,
  kind: 'ClusterRoleBinding',
  metadata: { name },
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
  subjects,
});

export async function prepareCluster(client: KubeClient, certificate: string): Promise<void> {
  await applyAll(client, [
    ...ACCOUNTS.map((name) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { namespace, name } })),
    binding(
      'kubevirt',
      'cluster-admin',
      ACCOUNTS.map((name) => ({ kind: 'ServiceAccount', namespace, name })),
    ),
    // Any VM may clone from any namespace, as all may from OpenShift's boot sources.
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRole',
      metadata: { name: 'clone-source' },
      rules: [{ apiGroups: ['cdi.kubevirt.io'], resources: ['datavolumes/source'], verbs: ['create'] }],
    },
    binding('clone-source', 'clone-source', [{ apiGroup: RBAC, kind: 'Group', name: 'system:serviceaccounts' }]),
    {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { namespace, name: 'kubevirt-ca' },
      data: { 'ca-bundle': certificate },
    },
  ]);
  const status = { phase: 'Deployed', defaultArchitecture: 'amd64' };
  const installation = { namespace, name: 'kubevirt' };
  await client.patch(kindOf('kubevirt.io/v1', 'KubeVirt'), installation, { status }, { subresource: 'status' });
}

/** virt-api finds a node's handler by its pod. As a mirror pod, it is one that a drain leaves alone. */
export async function announceHandler(client: KubeClient, nodeName: string): Promise<void> {
  const { metadata } = await waitFor(`the handler's pod on ${nodeName}`, () =>
    client.create(pods, {
      metadata: {
        namespace,
        name: `virt-handler-${nodeName}`,
        labels: { [ROLE_LABEL]: POD_ROLES.handler },
        annotations: { 'kubernetes.io/config.mirror': 'lab' },
      },
      spec: {
        nodeName,
        tolerations: [{ operator: 'Exists' }],
        containers: [{ name: POD_ROLES.handler, image: 'lab.invalid/virt-handler' }],
      },
    }),
  );
  await client.patch(pods, metadata, { status: { phase: 'Running', podIP: LOCALHOST } }, { subresource: 'status' });
}
