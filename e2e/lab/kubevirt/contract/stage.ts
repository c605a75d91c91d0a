import { keyOf, objectPath, pods, type Pod, type Stored } from '@site-recovery/kube';
import type { Cluster } from '../../../harness/cluster.ts';
import type { RunningLab } from '../../../harness/running-lab.ts';
import { virtctl, type ActionTarget, type VmAction } from '../../../harness/virtctl.ts';
import { claimManifest, namespaceManifest, vmManifest, type VmName, type VmOptions } from '../../sample-vm.ts';
import { waitFor } from '../../wait-for.ts';
import { VMIS, VMS, type Condition, type Vm, type Vmi, type VmManifest, type Volume } from '../objects.ts';
import { POD_ROLES, ROLE_LABEL } from '../virt-view.ts';

/** By the sentence that each one shows to be true. */
export type Cases = Record<string, (stage: Stage) => Promise<void>>;

const OBSERVED = 'kubevirt.io/latest-observed-api-version';

export const conditionOf = ({ status }: Vm | Vmi, wanted: string): Condition | undefined =>
  status?.conditions?.find(({ type }) => type === wanted);

export function addDisk({ spec: { template } }: VmManifest, volume: Volume, disk: object = {}): void {
  template.spec.volumes?.push(volume);
  template.spec.domain.devices.disks?.push({ name: volume.name, ...disk });
}

/** One case's VM, in a namespace of its own on cluster1. */
export class Stage {
  readonly vm: VmName;
  readonly site: Cluster;

  constructor(
    readonly lab: RunningLab,
    readonly namespace: string,
  ) {
    this.vm = this.named('vm');
    this.site = lab.cluster1;
  }

  named(name: string): VmName {
    return { namespace: this.namespace, name };
  }

  async prepare(): Promise<void> {
    await this.site.createAll(namespaceManifest(this.namespace), claimManifest(this.named('vm-disk0')));
  }

  create(options: VmOptions = {}, edit?: (manifest: VmManifest) => void): Promise<Vm> {
    const manifest = vmManifest(this.vm, options) as unknown as VmManifest;
    edit?.(manifest);
    return this.site.create(VMS, manifest);
  }

  async run(...args: Parameters<Stage['create']>): Promise<Vmi> {
    await this.create(...args);
    if (args[0]?.runStrategy === 'Manual') await this.ask('start');
    return this.untilReady();
  }

  edit(spec: object): Promise<Vm> {
    return this.site.patch(VMS, this.vm, { spec });
  }

  ask(action: VmAction, body?: object, target?: ActionTarget): Promise<void> {
    return virtctl(this.site, action, this.vm, body, target);
  }

  shutDown(): Promise<void> {
    return this.lab.shutDownVm('cluster1', keyOf(this.vm));
  }

  crash(): Promise<void> {
    return this.lab.crashVm('cluster1', keyOf(this.vm));
  }

  untilVm(check: (vm: Vm) => unknown): Promise<Vm> {
    return this.site.until(VMS, this.vm, check);
  }

  untilVmi(check: (vmi: Vmi) => unknown): Promise<Vmi> {
    return this.site.until(VMIS, this.vm, check);
  }

  /** Waits for a VMI other than `earlier` to be Ready, and for the VM to say so. */
  async untilReady(earlier?: Vmi): Promise<Vmi> {
    const vmi = await this.untilVmi(
      (now) => now.metadata.uid !== earlier?.metadata.uid && conditionOf(now, 'Ready')?.status === 'True',
    );
    await this.untilVm(({ status }) => status?.ready && !status.stateChangeRequests);
    return vmi;
  }

  /** The VMI, if any, once the controller has been through the VM again. It puts back an annotation each time. */
  async instanceAtRest(): Promise<Vmi | undefined> {
    for (let round = 0; round < 3; round++) {
      await this.site.patch(VMS, this.vm, { metadata: { annotations: { [OBSERVED]: null } } });
      await this.untilVm(({ metadata }) => metadata.annotations?.[OBSERVED]);
    }
    return this.site.get(VMIS, this.vm);
  }

  pods(role: keyof typeof POD_ROLES): Promise<Stored<Pod>[]> {
    return this.site.list(pods, { namespace: this.namespace, labelSelector: { [ROLE_LABEL]: POD_ROLES[role] } });
  }

  pod(role: keyof typeof POD_ROLES, until?: (pod: Pod) => unknown): Promise<Stored<Pod>> {
    return waitFor(`the ${role} pod in ${this.namespace}`, async () => (await this.pods(role))[0], { until });
  }

  async evict(role: keyof typeof POD_ROLES): Promise<void> {
    const { name } = (await this.pod(role)).metadata;
    const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: this.named(name) };
    // Our own client would go on retrying a refusal, whose code is 429.
    const args = ['create', '--raw', `${objectPath(pods, body.metadata)}/eviction`, '-f', '-'];
    const { exitCode, stderr } = await this.site.kubectl(args, { input: JSON.stringify(body) });
    if (exitCode !== 0) throw new Error(stderr);
  }
}
