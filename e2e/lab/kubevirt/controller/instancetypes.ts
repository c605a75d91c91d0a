import {
  controllerRevisions,
  ignoreAlreadyExists,
  ownerReference,
  type ControllerRevision,
  type KubeClient,
  type KubeObject,
  type Stored,
} from '@site-recovery/kube';
import type { Account } from '../account.ts';
import { kindOf, MATCHERS, VMS, type Matcher, type Persistence, type Vm, type VmiSpec } from '../objects.ts';

type Field = (typeof MATCHERS)[number];

/** An instancetype or a preference. */
interface Profile extends KubeObject {
  spec: {
    cpu?: { guest?: number };
    memory?: { guest: string };
    devices?: { preferredTPM?: Persistence; preferredAutoattachPodInterface?: boolean };
    firmware?: { preferredEfi?: Persistence };
  };
}

const GROUP = 'instancetype.kubevirt.io';
const VERSION = 'v1beta1';
const VERSION_LABEL = `${GROUP}/object-version`;

function kindNamed(field: Field, { kind = 'cluster' }: Matcher): string {
  const noun = field === 'instancetype' ? 'Instancetype' : 'Preference';
  return `VirtualMachine${/cluster/i.test(kind) ? 'Cluster' : ''}${noun}`;
}

function revisionOf(vm: Vm, profile: Profile): ControllerRevision {
  const { name, uid = '', generation } = profile.metadata;
  const facts = { generation: `${generation}`, kind: profile.kind ?? '', name, uid, version: VERSION };
  return {
    metadata: {
      namespace: vm.metadata.namespace,
      name: [vm.metadata.name, name, VERSION, uid, generation].join('-'),
      labels: Object.fromEntries(Object.entries(facts).map(([fact, value]) => [`${GROUP}/object-${fact}`, value])),
      ownerReferences: [ownerReference(VMS, vm)],
    },
    revision: 0,
    data: { ...profile, metadata: { name, uid, generation } },
  };
}

/** Freezes VMs' instancetypes and preferences in ControllerRevisions, which only their status names. */
export class Instancetypes {
  constructor(
    private readonly client: KubeClient,
    private readonly account: Account,
  ) {}

  /** Throws if what the VM names is missing. */
  async pin(vm: Vm): Promise<Vm> {
    let latest = vm;
    for (const field of MATCHERS) {
      const matcher = latest.spec[field];
      if (matcher) latest = await this.pinOne(latest, field, matcher);
    }
    return latest;
  }

  /** The template's spec, with what the VM's revisions add to it. */
  async expand(vm: Vm): Promise<VmiSpec> {
    const spec = structuredClone(vm.spec.template.spec);
    const { domain } = spec;
    const [size, wishes] = await Promise.all(MATCHERS.map((field) => this.pinned(vm, field)));
    if (size) Object.assign(domain, { cpu: { sockets: size.cpu?.guest }, memory: size.memory });
    domain.devices.tpm ??= wishes?.devices?.preferredTPM;
    domain.devices.autoattachPodInterface ??= wishes?.devices?.preferredAutoattachPodInterface;
    const efi = wishes?.firmware?.preferredEfi;
    if (efi && !domain.firmware?.bootloader) domain.firmware = { ...domain.firmware, bootloader: { efi } };
    return spec;
  }

  private async pinned(vm: Vm, field: Field): Promise<Profile['spec'] | undefined> {
    const name = vm.spec[field] && vm.status?.[`${field}Ref`]?.controllerRevisionRef?.name;
    return name ? ((await this.revision(vm, name)).data as Profile).spec : undefined;
  }

  private async revision({ metadata }: Vm, name: string): Promise<Stored<ControllerRevision>> {
    const revision = await this.client.get(controllerRevisions, { namespace: metadata.namespace, name });
    if (!revision) throw new Error(`ControllerRevision ${name} not found`);
    return revision;
  }

  private async pinOne(vm: Vm, field: Field, matcher: Matcher): Promise<Vm> {
    const record = (name: string): Promise<Vm> => {
      const reference = { name: matcher.name, kind: matcher.kind, controllerRevisionRef: { name } };
      return this.account.update(VMS, vm, { status: { ...vm.status, [`${field}Ref`]: reference } }, 'status');
    };
    const seen = vm.status?.[`${field}Ref`];
    const isSame = seen?.name === matcher.name && seen?.kind === matcher.kind;
    const name = matcher.revisionName ?? (isSame ? seen?.controllerRevisionRef?.name : undefined);
    if (!name) return record(await this.store(vm, kindNamed(field, matcher), matcher.name ?? ''));

    const revision = await this.revision(vm, name);
    if (revision.metadata.labels?.[VERSION_LABEL] === VERSION) return record(name);
    // Without the label it passes for an old revision, and is replaced, even if the VM's spec names it.
    const replacement = await this.account.create(controllerRevisions, revisionOf(vm, revision.data as Profile));
    const updated = await record(replacement.metadata.name);
    await this.account.delete(controllerRevisions, revision);
    return updated;
  }

  private async store(vm: Vm, kind: string, name: string): Promise<string> {
    const resource = kindOf<Profile>(`${GROUP}/${VERSION}`, kind);
    const namespace = resource.namespaced ? vm.metadata.namespace : undefined;
    const profile = await this.client.get(resource, { name, namespace });
    if (!profile) throw new Error(`${kind} ${name} not found`);
    const revision = revisionOf(vm, profile);
    await this.account.create(controllerRevisions, revision).catch(ignoreAlreadyExists);
    return revision.metadata.name;
  }
}
