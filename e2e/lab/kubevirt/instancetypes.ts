import { controllerRevisions, ownerReference, type KubeClient, type Stored } from '@site-recovery/kube';
import {
  MATCHER_FIELDS,
  resolvedMatcher,
  virtualMachines,
  type InstanceSpec,
  type Matcher,
  type MatcherField,
  type VirtualMachine,
} from '@site-recovery/kubevirt';

type Vm = Stored<VirtualMachine>;
type Instancetype = { spec: { cpu?: { guest: number }; memory?: { guest: string } } };

const DEFAULT_KINDS = {
  instancetype: 'VirtualMachineClusterInstancetype',
  preference: 'VirtualMachineClusterPreference',
};
const VERSION = 'v1beta1';

async function storeRevision(client: KubeClient, vm: Vm, kind: string, name: string): Promise<string> {
  const { namespace } = vm.metadata;
  const plural = `${kind.toLowerCase()}s`;
  const namespaced = !plural.includes('cluster');
  const resource = { group: 'instancetype.kubevirt.io', version: VERSION, kind, plural, namespaced };
  const data = await client.get<object>(resource, { name, namespace: namespaced ? namespace : undefined });
  if (!data) throw new Error(`${kind} ${name} not found`);
  const revisionName = [vm.metadata.name, name, VERSION, data.metadata.uid, data.metadata.generation].join('-');
  const metadata = { namespace, name: revisionName, ownerReferences: [ownerReference(virtualMachines, vm)] };
  if (!(await client.get(controllerRevisions, metadata))) {
    await client.create(controllerRevisions, { metadata, revision: 0, data: { ...data, metadata: { name } } });
  }
  return revisionName;
}

async function pin(client: KubeClient, vm: Vm, field: MatcherField, matcher: Matcher): Promise<Vm> {
  const { name = '', kind = DEFAULT_KINDS[field] } = matcher;
  if (matcher.revisionName && vm.status?.[`${field}Ref`]?.controllerRevisionRef?.name === matcher.revisionName)
    return vm;
  const controllerRevisionRef = { name: matcher.revisionName ?? (await storeRevision(client, vm, kind, name)) };
  const status = { [`${field}Ref`]: { name, kind, controllerRevisionRef } };
  return client.patch(virtualMachines, vm.metadata, { status }, { subresource: 'status' });
}

/** Freezes the VM's instancetype and preference in ControllerRevisions, which only its status names. */
export async function pinRevisions(client: KubeClient, vm: Vm): Promise<Vm> {
  let latest = vm;
  for (const field of MATCHER_FIELDS) {
    const matcher = resolvedMatcher(latest, field);
    if (matcher) latest = await pin(client, latest, field, matcher);
  }
  return latest;
}

/** The processors and memory that the VM's revisions give it. Throws if a revision is missing. */
export async function pinnedDomain(client: KubeClient, vm: Vm): Promise<Partial<InstanceSpec['domain']>> {
  let domain = {};
  for (const field of MATCHER_FIELDS) {
    const name = resolvedMatcher(vm, field)?.revisionName;
    if (!name) continue;
    const revision = await client.get(controllerRevisions, { namespace: vm.metadata.namespace, name });
    if (!revision) throw new Error(`ControllerRevision ${name} not found`);
    const { cpu, memory } = (revision.data as Instancetype).spec;
    if (field === 'instancetype') domain = { cpu: { sockets: cpu?.guest }, memory: { guest: memory?.guest } };
  }
  return domain;
}
