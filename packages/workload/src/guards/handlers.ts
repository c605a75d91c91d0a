import { mutator, validator, type AdmissionRequest, type Handlers } from '@site-recovery/admission';
import { drbdResources, LABELS, webhookPath, type DrbdResource, type ObjectMeta } from '@site-recovery/api';
import { persistentVolumeClaims, type Cache, type KubeClient } from '@site-recovery/kube';
import {
  keepProtected,
  virtualMachineInstances,
  virtualMachines,
  type VirtualMachine,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import type { FieldError } from '@site-recovery/rules';
import {
  deletionErrors,
  labelErrors,
  newDiskErrors,
  protectedIdOf,
  resourceWriteErrors,
  startErrors,
} from './decisions.ts';

export interface GuardSources {
  resources: Pick<Cache<DrbdResource>, 'get'>;
  client: Pick<KubeClient, 'get' | 'list'>;
}

type Claim = { metadata: ObjectMeta };

async function mapOntoFrontends(
  { object, oldObject: stored }: AdmissionRequest<VirtualMachine> & { object: VirtualMachine },
  { resources, client }: GuardSources,
): Promise<VirtualMachine | undefined> {
  // The schema has not been checked yet, and it has the better message for a VM that lacks its template.
  if (!stored || protectedIdOf(stored) === undefined || !object.spec?.template?.spec?.domain?.devices) return undefined;
  const resource = resources.get(stored.metadata) ?? (await client.get(drbdResources, stored.metadata));
  return resource && keepProtected(object, stored);
}

async function vmErrors(
  { object, oldObject: stored }: AdmissionRequest<VirtualMachine>,
  { resources, client }: GuardSources,
): Promise<FieldError[]> {
  if (!stored || protectedIdOf(stored) === undefined) {
    return object ? labelErrors(object.metadata, stored?.metadata, undefined) : [];
  }
  const judge = (resource: DrbdResource | undefined): FieldError[] =>
    object
      ? [
          ...labelErrors(object.metadata, stored.metadata, resource),
          ...(resource ? newDiskErrors(object, stored, resource) : []),
        ]
      : deletionErrors('VM', resource);
  const cached = resources.get(stored.metadata);
  // The cache may not yet know that a disk was listed, or that protection has begun or ended.
  return cached && judge(cached).length === 0 ? [] : judge(await client.get(drbdResources, stored.metadata));
}

async function instanceErrors(
  { object }: AdmissionRequest<VirtualMachineInstance>,
  { client }: GuardSources,
): Promise<FieldError[]> {
  if (!object || protectedIdOf(object) === undefined) return [];
  const [vm, resource] = await Promise.all([
    client.get(virtualMachines, object.metadata),
    client.get(drbdResources, object.metadata),
  ]);
  return startErrors(object, vm, resource);
}

async function claimErrors(
  { object, oldObject: stored, namespace }: AdmissionRequest<Claim>,
  { client }: GuardSources,
): Promise<FieldError[]> {
  const id = protectedIdOf(stored);
  const [resource] = id
    ? await client.list(drbdResources, { namespace, labelSelector: { [LABELS.protected]: id } })
    : [];
  return object ? labelErrors(object.metadata, stored?.metadata, resource) : deletionErrors('claim', resource);
}

export const guardHandlers = (sources: GuardSources): Handlers => ({
  [webhookPath('validate', drbdResources.kind)]: validator<DrbdResource>(({ oldObject }) => ({
    errors: resourceWriteErrors(oldObject),
  })),
  [webhookPath('mutate', virtualMachines.kind)]: mutator<VirtualMachine>((request) =>
    mapOntoFrontends(request, sources),
  ),
  [webhookPath('validate', virtualMachines.kind)]: validator<VirtualMachine>(async (request) => ({
    errors: await vmErrors(request, sources),
  })),
  [webhookPath('validate', virtualMachineInstances.kind)]: validator<VirtualMachineInstance>(async (request) => ({
    errors: await instanceErrors(request, sources),
  })),
  [webhookPath('validate', persistentVolumeClaims.kind)]: validator<Claim>(async (request) => ({
    errors: await claimErrors(request, sources),
  })),
});
