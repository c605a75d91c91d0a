import {
  errorMessage,
  ignoreNotFound,
  keyOf,
  mergePatchBetween,
  namespaces,
  pods,
  timestamp,
  type Controller,
  type PersistentVolume,
  type Pod,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import type { ClusterView } from '../../cluster-view.ts';
import type { Machines } from '../../machines/machines.ts';
import { newPodAddress } from '../../network/loopback.ts';
import { LINGER_ANNOTATION } from '../../options.ts';
import { isFinished, podStatus, withReadiness, type ContainerState } from '../../pods/pod-status.ts';
import { boundVolume, claimsOf } from '../../pods/scheduler.ts';
import type { Attachments } from '../../storage/attachments.ts';
import { hasEnded, MIGRATION_JOB_LABEL, NETWORKS, type Vmi } from '../objects.ts';
import { POD_ROLES, roleOf, type VirtView } from '../virt-view.ts';
import type { Domain } from './domain.ts';
import type { Handler } from './handler.ts';

const RETRY_MS = 300;
const LINGER_MS = 300;
const PRIMARY_NETWORK_LABEL = 'k8s.ovn.org/primary-user-defined-network';

interface Run {
  uid: string;
  startedAt: string;
  /** When its guest was first seen to have ended, in milliseconds since the epoch. */
  endedAt?: number;
}

export interface LauncherParts {
  virt: VirtView;
  machines: Machines;
  attachments: Attachments;
  handler: Handler;
}

/** For a pod that has no guest in it: whether none will come. */
function isLeftOut({ metadata, spec }: Stored<Pod>, { status = {} }: Vmi, domain: Domain | undefined): boolean {
  const { nodeName, migrationState } = status;
  if (!nodeName) return metadata.deletionTimestamp !== undefined;
  if (nodeName === spec?.nodeName) return false;
  const job = metadata.labels?.[MIGRATION_JOB_LABEL];
  if (domain?.arrival?.state.targetPod === metadata.name && !domain.arrival.isOver) return false;
  if (metadata.deletionTimestamp || domain?.formerLaunchers.has(metadata.name)) return true;
  return migrationState !== undefined && migrationState.migrationUid === job && migrationState.failed === true;
}

/** What kubelet and the network plugin do for launcher and attachment pods. */
export class LauncherKubelet {
  /** By the pod's key. */
  private readonly runs = new Map<string, Run>();
  private readonly controller: Controller;
  private readonly view: ClusterView;

  constructor(private readonly parts: LauncherParts) {
    const { virt, handler } = parts;
    this.view = virt.cluster;
    this.controller = this.view
      .controller('launchers', (key) => this.sync(key).catch(ignoreNotFound), 16)
      .watch(this.view.pods, (pod) => roleOf(pod) && keyOf(pod));
    handler.onChange((key) => {
      const vmi = virt.vmis.get(key);
      for (const pod of vmi ? virt.podsOf(vmi) : []) this.controller.add(keyOf(pod));
    });
  }

  powerChanged(node: string): void {
    for (const pod of this.view.pods.list()) if (pod.spec?.nodeName === node) this.controller.add(keyOf(pod));
  }

  private async sync(key: string): Promise<ReconcileResult> {
    const pod = this.view.pods.get(key);
    if (this.runs.get(key)?.uid !== pod?.metadata.uid) this.release(key);
    const node = pod?.spec?.nodeName;
    const isOurs = pod && (roleOf(pod) === POD_ROLES.attachment || this.parts.virt.vmiKeyOf(pod));
    if (!node || !isOurs) return undefined;
    if (!this.parts.machines.isPoweredOn(node)) {
      return this.report(pod, { ...pod.status, conditions: withReadiness(pod.status ?? {}, false) });
    }
    const run = this.runs.get(key);
    if (run) return this.follow(pod, run);
    if (pod.metadata.deletionTimestamp) return this.remove(pod);
    return isFinished(pod) ? undefined : this.start(pod, node);
  }

  private async start(pod: Stored<Pod>, node: string): Promise<ReconcileResult> {
    const { namespace, uid } = pod.metadata;
    try {
      await this.checkSandbox(pod);
      const volumes = claimsOf(pod).flatMap(
        (name) => boundVolume(this.view, this.view.claims.get({ namespace, name })) ?? [],
      );
      if (pod.metadata.labels?.[MIGRATION_JOB_LABEL]) await this.checkDevices(node, volumes);
      this.parts.attachments.reserve(uid, node, volumes);
    } catch (error) {
      await this.enter(pod, { waiting: { reason: 'ContainerCreating', message: errorMessage(error) } });
      return { requeueAfterMs: RETRY_MS };
    }
    const run = { uid, startedAt: timestamp() };
    this.runs.set(keyOf(pod), run);
    return this.follow(pod, run);
  }

  /** A guest that starts tries its disks again and again instead, which costs less. */
  private async checkDevices(node: string, volumes: PersistentVolume[]): Promise<void> {
    for (const path of volumes.flatMap(({ spec }) => spec?.local?.path ?? [])) {
      const { exitCode } = await this.parts.machines.host(node).run('stat', ['-L', '-c', '%F', path]);
      if (exitCode !== 0) throw new Error(`path ${path} does not exist`);
    }
  }

  private async checkSandbox({ metadata: { namespace = '' }, spec }: Pod): Promise<void> {
    const { client, secrets, configMaps } = this.view;
    for (const { secret, configMap } of spec?.volumes ?? []) {
      if (secret && !secret.optional && !secrets.get({ namespace, name: secret.secretName ?? '' }))
        throw new Error(`secret "${secret.secretName}" not found`);
      if (configMap && !configMap.optional && !configMaps.get({ namespace, name: configMap.name ?? '' }))
        throw new Error(`configmap "${configMap.name}" not found`);
    }
    const { labels = {} } = (await client.get(namespaces, { name: namespace }))?.metadata ?? {};
    if (!(PRIMARY_NETWORK_LABEL in labels)) return;
    const networks = await client.list(NETWORKS, { namespace });
    if (!networks.some((network) => /"role":\s*"primary"/.test(network.spec.config ?? '')))
      throw new Error(`namespace ${namespace} needs a primary network, and has none`);
  }

  /** A launcher outlasts its guest a little, so a VMI that has finished stays for a while. */
  private async follow(pod: Stored<Pod>, run: Run): Promise<ReconcileResult> {
    const { virt, handler } = this.parts;
    const { deletionTimestamp, annotations } = pod.metadata;
    const running = { running: { startedAt: run.startedAt } };
    if (roleOf(pod) === POD_ROLES.attachment)
      return deletionTimestamp ? this.remove(pod) : this.enter(pod, running, true);

    const key = virt.vmiKeyOf(pod) ?? '';
    const [vmi, domain] = [virt.vmis.get(key), handler.domainOf(key)];
    const isHost = domain?.launcher === pod.metadata.name;
    const isOver = !isHost && (!vmi || hasEnded(vmi) || isLeftOut(pod, vmi, domain));
    if (!isOver) {
      await this.enter(pod, running, isHost && domain.booted && !domain.outcome);
      // No news comes of a guest whose VMI is gone.
      return !vmi || hasEnded(vmi) ? { requeueAfterMs: RETRY_MS } : undefined;
    }
    run.endedAt ??= Date.now();
    const leftMs = run.endedAt + Number(annotations?.[LINGER_ANNOTATION] ?? LINGER_MS) - Date.now();
    if (leftMs > 0) return { requeueAfterMs: leftMs };
    if (deletionTimestamp) return this.remove(pod);
    const exitCode = vmi?.status?.phase === 'Succeeded' || vmi?.status?.phase === 'Running' ? 0 : 1;
    await this.enter(pod, { terminated: { exitCode, startedAt: run.startedAt, finishedAt: timestamp() } });
    return this.release(keyOf(pod));
  }

  private release(key: string): void {
    const run = this.runs.get(key);
    if (run) this.parts.attachments.unreserve(run.uid);
    this.runs.delete(key);
  }

  private async remove(pod: Stored<Pod>): Promise<void> {
    const { metadata } = pod;
    this.release(keyOf(pod));
    await this.view.client.delete(pods, metadata, { gracePeriodSeconds: 0, preconditions: { uid: metadata.uid } });
  }

  /** The containers are ready as soon as they run, or the real virt-controller would not hand the VMI over. */
  private enter(pod: Stored<Pod>, state: ContainerState, isReady = false): Promise<void> {
    const hostIP = this.view.nodes.get(pod.spec?.nodeName ?? '')?.status?.addresses?.[0]?.address ?? '';
    const podIP = pod.status?.podIP ?? newPodAddress();
    const facts = { podIP, hostIP, startTime: timestamp(), restartCount: 0 };
    const status = podStatus(pod, { ...facts, state, ready: !!state.running, over: !!state.terminated });
    return this.report(pod, { ...status, conditions: withReadiness(pod.status ?? {}, isReady) });
  }

  private async report({ metadata, status: before }: Stored<Pod>, wanted: Pod['status']): Promise<void> {
    const status = mergePatchBetween(before, wanted);
    const patch = { metadata: { uid: metadata.uid }, status };
    if (status) await this.view.client.patch(pods, metadata, patch, { subresource: 'status' });
  }
}
