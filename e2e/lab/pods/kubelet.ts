import { ignoreNotFound, isSelected, keyOf, mergePatchBetween, pods, type Pod, type Stored } from '@site-recovery/kube';
import { POD_ROLES, ROLE_LABEL, roleOf } from '../kubevirt/virt-view.ts';
import type { Endpoint } from '../network/egress-proxy.ts';
import { LOCALHOST } from '../network/loopback.ts';
import { PodRun, type PodContext } from './pod-run.ts';
import { isFinished, podStatus, withReadiness } from './pod-status.ts';
import { portNumber } from './probes.ts';

export const LAUNCHER_LABELS = { [ROLE_LABEL]: POD_ROLES.launcher };

/** KubeVirt's pods are played by its own stand-ins. */
const isOurs = (pod: Pod): boolean =>
  !!pod.spec?.nodeName && !Object.values(POD_ROLES).some((role) => role === roleOf(pod));

/** The kubelets of all the nodes of one cluster. */
export class Kubelet {
  /** By the pod's key. */
  readonly runs = new Map<string, PodRun>();
  private readonly nodesOff = new Set<string>();
  private readonly queue: { add(key: string): void };

  constructor(private readonly context: PodContext) {
    const { view, switches } = context;
    this.queue = view.controller('kubelet', (key) => this.sync(key), 16).watch(view.pods);
    view.secrets.onChange((secret) => {
      if (!secret) return;
      for (const run of this.processes()) {
        const refresh = run.sandbox.refresherFor(keyOf(secret));
        if (refresh) setTimeout(refresh, switches.secretLagMs);
      }
    });
  }

  /** The address of a ready pod behind a Service's address. A Service with no selector leads to this machine. */
  endpointOf({ host, port }: Endpoint): Endpoint | undefined {
    const { view } = this.context;
    const [service] = view.services.byIndex('address', host);
    const target = service?.spec?.ports?.find((candidate) => candidate.port === port)?.targetPort;
    if (!service || target === undefined) return undefined;
    if (!service.spec?.selector) return { host: LOCALHOST, port: Number(target) };
    const selection = { namespace: service.metadata.namespace, labelSelector: service.spec?.selector };
    const run = this.processes().find(
      ({ ready, pod }) =>
        ready && isSelected(pod, selection) && !view.pods.get(pod.metadata)?.metadata.deletionTimestamp,
    );
    return run && { host: run.podIP, port: portNumber(run.container, target) };
  }

  async powerOff(node: string): Promise<void> {
    this.nodesOff.add(node);
    await Promise.all(this.runsOn(node).map((run) => run.destroy()));
  }

  powerOn(node: string): void {
    if (!this.nodesOff.delete(node)) return;
    for (const run of this.runsOn(node)) {
      run.sandbox.remove();
      this.runs.delete(keyOf(run.pod));
    }
    for (const pod of this.context.view.pods.list()) if (pod.spec?.nodeName === node) this.queue.add(keyOf(pod));
  }

  private processes(): PodRun[] {
    return [...this.runs.values()].filter(({ running }) => running?.pid);
  }

  private runsOn(node: string): PodRun[] {
    return [...this.runs.values()].filter(({ place }) => place.node === node);
  }

  private async sync(key: string): Promise<void> {
    const { view, attachments } = this.context;
    const pod = view.pods.get(key);
    await this.clearUnless(key, pod?.metadata.uid);
    if (!pod || !isOurs(pod)) return;
    const { uid, deletionTimestamp } = pod.metadata;
    if (this.nodesOff.has(pod.spec?.nodeName ?? '')) {
      if (!isFinished(pod))
        await this.report(pod, { ...pod.status, conditions: withReadiness(pod.status ?? {}, false) });
      return;
    }
    if (!this.runs.has(key) && !isFinished(pod) && !deletionTimestamp) {
      this.runs.set(key, new PodRun(this.context, pod, () => this.queue.add(key)));
    }
    const run = this.runs.get(key);
    if (deletionTimestamp) run?.terminate(Date.parse(deletionTimestamp));
    if (run && !run.over) return run.state && this.report(pod, podStatus(pod, run));

    await attachments?.detach(uid);
    if (!isFinished(pod)) await this.report(pod, run ? podStatus(pod, run) : { ...pod.status, phase: 'Failed' });
    // An API server that dies in the middle of a deletion leaves the pod marked, with no grace period.
    const awaitsFinalizers = pod.metadata.deletionGracePeriodSeconds === 0 && !!pod.metadata.finalizers?.length;
    if (deletionTimestamp && !awaitsFinalizers) {
      await view.client.delete(pods, pod.metadata, { gracePeriodSeconds: 0, preconditions: { uid } });
    }
  }

  /** Ends what is left of a pod that is gone, or whose name another pod has taken. */
  private async clearUnless(key: string, uid: string | undefined): Promise<void> {
    const run = this.runs.get(key);
    if (!run || run.pod.metadata.uid === uid) return;
    await run.destroy();
    await this.context.attachments?.detach(run.pod.metadata.uid);
    run.sandbox.remove();
    this.runs.delete(key);
  }

  private async report(pod: Stored<Pod>, wanted: Pod['status']): Promise<void> {
    const status = mergePatchBetween(pod.status, wanted);
    if (!status) return;
    const patch = { metadata: { uid: pod.metadata.uid }, status };
    await this.context.view.client.patch(pods, pod.metadata, patch, { subresource: 'status' }).catch(ignoreNotFound);
  }
}
