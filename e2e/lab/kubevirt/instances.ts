import { randomBytes } from 'node:crypto';
import type { Server } from 'node:net';
import {
  errorMessage,
  ignoreNotFound,
  keyOf,
  mergePatchBetween,
  pods,
  removeFinalizer,
  type Cache,
  type Controller,
  type PersistentVolume,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import {
  isLive,
  virtualMachineInstances,
  type InstanceStatus,
  type VirtualMachineInstance,
} from '@site-recovery/kubevirt';
import type { ClusterView } from '../cluster-view.ts';
import type { Guest, GuestEnd, Machines } from '../machines/machines.ts';
import { newPodAddress } from '../network/loopback.ts';
import { AGENT_ANNOTATION, BOOT_ANNOTATION, SERVE_ANNOTATION } from '../options.ts';
import { boundVolume, type Scheduler } from '../pods/scheduler.ts';
import type { Attachments } from '../storage/attachments.ts';
import { serveGuestPorts } from './guest-ports.ts';
import { checkDependencies, guestDisks, indexStateClaims, provideDisks } from './instance-needs.ts';
import { createLauncher, launcherOf } from './launcher-pod.ts';
import { VMI_FINALIZER } from './vm-controller.ts';

type Vmi = Stored<VirtualMachineInstance>;

/** A VMI that has been given a node. */
interface Instance {
  vmi: Vmi;
  node: string;
  volumes: Map<string, PersistentVolume>;
  claims: string[];
  hasLauncher?: boolean;
  guest?: Guest;
  interfaces?: InstanceStatus['interfaces'];
  readyAt?: number;
  servers?: Server[];
  stopping?: boolean;
  end?: GuestEnd;
}

export interface InstanceParts {
  view: ClusterView;
  machines: Machines;
  scheduler: Scheduler;
  attachments: Attachments;
  launcherPods: boolean;
}

const RETRY_MS = 300;

const hasAgent = (vmi: Vmi): boolean => vmi.metadata.annotations?.[AGENT_ANNOTATION] === 'true';

const randomMac = (): string => ['02', ...(randomBytes(5).toString('hex').match(/../g) ?? [])].join(':');

/** virt-handler: runs a guest for each VMI. */
export class Instances {
  readonly vmis: Cache<VirtualMachineInstance>;
  private readonly instances = new Map<string, Instance>();
  private readonly controller: Controller;

  constructor(private readonly parts: InstanceParts) {
    const { view } = parts;
    indexStateClaims(view);
    this.vmis = view.cache(virtualMachineInstances);
    this.controller = view
      .controller('vmis', (key) => this.sync(key), 16)
      .watch(this.vmis)
      .watch(view.pods, ({ metadata }) => {
        const owner = metadata.ownerReferences?.find(({ kind }) => kind === virtualMachineInstances.kind);
        return owner && keyOf({ ...metadata, name: owner.name });
      });
  }

  async crash(key: string): Promise<void> {
    const instance = this.instances.get(key);
    if (!instance?.guest || instance.end) throw new Error(`No guest of ${key} runs on ${this.parts.view.name}`);
    await instance.guest.stop();
  }

  guestWithAgent(key: string): Guest | undefined {
    const instance = this.instances.get(key);
    return instance && !instance.end && hasAgent(instance.vmi) ? instance.guest : undefined;
  }

  powerChanged(node: string): void {
    for (const [key, instance] of this.instances) if (instance.node === node) this.controller.add(key);
  }

  private async sync(key: string): Promise<ReconcileResult> {
    const vmi = this.vmis.get(key);
    const instance = this.instances.get(key);
    if (instance) {
      const current = instance.vmi.metadata.uid === vmi?.metadata.uid ? vmi : undefined;
      const result = await this.tend(instance, current);
      if (this.instances.has(key)) return result;
    }
    const latest = this.vmis.get(key);
    if (latest?.metadata.deletionTimestamp) {
      return removeFinalizer(this.parts.view.client, virtualMachineInstances, latest, VMI_FINALIZER);
    }
    return latest && isLive(latest) ? this.schedule(latest) : undefined;
  }

  private async schedule(vmi: Vmi): Promise<ReconcileResult> {
    const { view, scheduler } = this.parts;
    const { namespace } = vmi.metadata;
    const disks = await provideDisks(view, vmi);
    const claims = disks.map(({ claim }) => claim);
    const verdict = await scheduler.choose(namespace, vmi.spec, claims);
    if ('unschedulable' in verdict) {
      const condition = {
        type: 'PodScheduled',
        status: 'False',
        reason: 'Unschedulable',
        message: verdict.unschedulable,
      };
      await this.report(vmi, { phase: 'Scheduling', conditions: [condition] });
    }
    if (!('node' in verdict)) return { requeueAfterMs: RETRY_MS };
    const volumes = new Map<string, PersistentVolume>();
    for (const { name, claim } of disks) {
      const volume = boundVolume(view, view.claims.get({ namespace, name: claim }));
      if (volume) volumes.set(name, volume);
    }
    const instance = { vmi, node: verdict.node, volumes, claims };
    this.instances.set(keyOf(vmi), instance);
    return this.tend(instance, vmi);
  }

  /** `vmi` is undefined if the instance has outlived it. */
  private async tend(instance: Instance, vmi: Vmi | undefined): Promise<ReconcileResult> {
    const { view, machines, launcherPods } = this.parts;
    const launcher = view.pods.get(launcherOf(instance.vmi));
    const isLauncherGone = instance.hasLauncher && !launcher;
    if (!machines.isPoweredOn(instance.node)) {
      // Nobody can tell that the guest has ended until its node is back, or someone removes its pod by force.
      if (!vmi || isLauncherGone) return this.finish(instance, vmi);
      return this.report(vmi, { ...vmi.status, conditions: [{ type: 'Ready', status: 'False' }] });
    }
    if (
      !vmi ||
      instance.end ||
      vmi.metadata.deletionTimestamp ||
      isLauncherGone ||
      launcher?.metadata.deletionTimestamp
    ) {
      if (!instance.guest || instance.end) return this.finish(instance, vmi);
      if (!instance.stopping) void instance.guest.stop();
      instance.stopping = true;
      return undefined;
    }
    try {
      if (launcherPods && !instance.hasLauncher) await createLauncher(view.client, vmi, instance.node, instance.claims);
      instance.hasLauncher = launcherPods;
      if (!instance.guest) await this.startGuest(instance);
    } catch (error) {
      const condition = { type: 'Synchronized', status: 'False', reason: 'FailedStart', message: errorMessage(error) };
      await this.report(vmi, { phase: 'Scheduling', conditions: [condition] });
      return { requeueAfterMs: RETRY_MS };
    }
    return this.reportRunning(instance, vmi);
  }

  private async startGuest(instance: Instance): Promise<void> {
    const { view, machines, attachments } = this.parts;
    const { vmi, node, volumes } = instance;
    await checkDependencies(view, vmi);
    attachments.reserve(vmi.metadata.uid, node, [...volumes.values()]);
    instance.guest = await machines.startGuest({ vm: keyOf(vmi), node, disks: guestDisks(vmi, volumes) });
    const bootMs = vmi.metadata.annotations?.[BOOT_ANNOTATION] ?? '0';
    instance.readyAt = bootMs === 'never' ? Infinity : Date.now() + Number(bootMs);
    const ipAddress = newPodAddress();
    instance.interfaces = (vmi.spec.domain.devices.interfaces ?? [{ name: 'default' }]).map(({ name, macAddress }) => ({
      name,
      mac: macAddress ?? randomMac(),
      ipAddress,
    }));
    void instance.guest.ended.then((end) => {
      instance.end = end;
      for (const server of instance.servers ?? []) server.close();
      this.controller.add(keyOf(vmi));
    });
  }

  private async reportRunning(instance: Instance, vmi: Vmi): Promise<ReconcileResult> {
    const { node: nodeName, interfaces, readyAt = 0 } = instance;
    const bootingMs = readyAt - Date.now();
    const address = interfaces?.[0]?.ipAddress;
    if (bootingMs <= 0 && address && !instance.end) {
      instance.servers ??= serveGuestPorts(vmi.metadata.annotations?.[SERVE_ANNOTATION] ?? '', address, (err) =>
        this.parts.view.log.debug({ err, vm: keyOf(vmi) }, "a guest's port failed"),
      );
    }
    const conditions = [{ type: 'Ready', status: bootingMs > 0 ? 'False' : 'True' }];
    if (hasAgent(vmi) && bootingMs <= 0) conditions.push({ type: 'AgentConnected', status: 'True' });
    await this.report(vmi, { phase: 'Running', nodeName, interfaces, conditions });
    return bootingMs > 0 ? { requeueAfterMs: bootingMs } : undefined;
  }

  private async finish(instance: Instance, vmi: Vmi | undefined): Promise<void> {
    const { view, attachments, launcherPods } = this.parts;
    attachments.unreserve(instance.vmi.metadata.uid);
    if (launcherPods) await view.client.delete(pods, launcherOf(instance.vmi), { gracePeriodSeconds: 0 });
    if (vmi && !vmi.metadata.deletionTimestamp) {
      await this.report(vmi, { ...vmi.status, phase: 'Failed', conditions: [{ type: 'Ready', status: 'False' }] });
    }
    this.instances.delete(keyOf(instance.vmi));
  }

  private async report(vmi: Vmi, wanted: InstanceStatus): Promise<void> {
    const status = mergePatchBetween(vmi.status, wanted);
    const patch = { metadata: { uid: vmi.metadata.uid }, status };
    if (status) await this.parts.view.client.patch(virtualMachineInstances, vmi.metadata, patch).catch(ignoreNotFound);
  }
}
