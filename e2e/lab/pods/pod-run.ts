import { join } from 'node:path';
import { COMPONENTS, LABELS } from '@site-recovery/api';
import {
  errorMessage,
  objectPath,
  pause,
  serviceAccounts,
  timestamp,
  type Container,
  type Pod,
  type Stored,
} from '@site-recovery/kube';
import type { ClusterView } from '../cluster-view.ts';
import { writeKubeconfig, type Access } from '../control-plane/credentials.ts';
import { PROGRAMS, type Program, type SimulatedRun, type Where } from '../controls.ts';
import type { Layout } from '../layout.ts';
import { newPodAddress } from '../network/loopback.ts';
import { MISSING_IMAGE } from '../options.ts';
import type { Attachments } from '../storage/attachments.ts';
import { runsOurProgram, startProcess, startSimulation, type RunningContainer } from './containers.ts';
import type { ContainerState, Observed } from './pod-status.ts';
import { followProbe } from './probes.ts';
import { Sandbox } from './sandbox.ts';
import { boundVolume, claimsOf } from './scheduler.ts';

const TOKEN_SECONDS = 30 * 86_400;
const STABLE_AFTER_MS = 3000;

/** What the lab tells all its pods, and learns from them. */
export interface PodSwitches {
  secretLagMs: number;
  stopped: { program: Program; where: Where }[];
  simulatedRuns: SimulatedRun[];
}

export interface PodContext {
  view: ClusterView;
  access: Omit<Access, 'token'>;
  layout: Layout;
  scratch: string;
  switches: PodSwitches;
  /** Absent on the manager cluster, which has no storage. */
  attachments?: Attachments;
  nodeSocket(node: string): string;
}

export const programOf = ({ metadata }: Pod): Program | undefined =>
  PROGRAMS.find((program) => COMPONENTS[program] === metadata.labels?.[LABELS.component]);

export const covers = (where: Where, place: Where): boolean =>
  (['cluster', 'namespace', 'node'] as const).every((field) => !where[field] || where[field] === place[field]);

/** One pod's life on a node. Only its first container runs; init containers count as done. */
export class PodRun implements Observed {
  readonly podIP: string;
  readonly hostIP: string;
  readonly startTime = timestamp();
  readonly place: Required<Where>;
  readonly logFile: string;
  readonly container: Container;
  readonly sandbox: Sandbox;
  /** Resolves when the container has ended for good. */
  readonly ended: Promise<void>;
  state?: ContainerState;
  lastState?: ContainerState;
  ready = false;
  over = false;
  restartCount: number;
  running?: RunningContainer;
  output = (): string => '';
  private readonly ending = new AbortController();
  private graceTimer?: NodeJS.Timeout;
  private crashes = 0;

  constructor(
    private readonly context: PodContext,
    readonly pod: Stored<Pod>,
    private readonly changed: () => void,
  ) {
    const { view, layout, scratch } = context;
    const { metadata, spec, status } = pod;
    const before = status?.containerStatuses?.[0];
    this.place = { cluster: view.name, namespace: metadata.namespace ?? '', node: spec?.nodeName ?? '' };
    this.podIP = status?.podIP ?? newPodAddress();
    this.hostIP = view.nodes.get(this.place.node)?.status?.addresses?.[0]?.address ?? '';
    this.restartCount = before ? before.restartCount + 1 : 0;
    this.logFile = layout.log(`${view.name}.${metadata.name}`);
    this.container = spec?.containers[0] ?? { name: '' };
    this.sandbox = new Sandbox(view, pod, this.container, join(scratch, 'pods', metadata.uid));
    this.ended = this.live().finally(() => {
      this.over = true;
      clearTimeout(this.graceTimer);
      changed();
    });
  }

  /** SIGTERM now, and SIGKILL at the deadline, which a later call may move. */
  terminate(deadline: number): void {
    if (!this.ending.signal.aborted) this.running?.signal('SIGTERM');
    this.ending.abort();
    clearTimeout(this.graceTimer);
    const graceMs = Math.min(deadline - Date.now(), 2 ** 31 - 1);
    if (!this.over) this.graceTimer = setTimeout(() => this.running?.signal('SIGKILL'), graceMs);
  }

  /** Ends it for good, at once. */
  async destroy(): Promise<void> {
    this.ending.abort();
    await this.kill();
    await this.ended;
  }

  /** The pod's restart policy decides what follows. Resolves to whether there was anything to kill. */
  async kill(): Promise<boolean> {
    const { running } = this;
    this.ready = false;
    this.crashes = -1;
    running?.signal('SIGKILL');
    await running?.exited;
    return running !== undefined;
  }

  private async live(): Promise<void> {
    const { signal } = this.ending;
    while (!signal.aborted) {
      const began = Date.now();
      let exitCode: number;
      try {
        exitCode = await this.runOnce();
      } catch (error) {
        const reason = (error as { reason?: string }).reason ?? 'ContainerCreating';
        if (!signal.aborted) this.enter({ waiting: { reason, message: errorMessage(error) } });
        await pause(200, signal);
        continue;
      }
      const policy = this.pod.spec?.restartPolicy;
      if (signal.aborted || policy === 'Never' || (policy === 'OnFailure' && exitCode === 0)) return;
      this.crashes = Date.now() - began > STABLE_AFTER_MS ? 0 : this.crashes + 1;
      this.lastState = this.state;
      this.enter({ waiting: { reason: 'CrashLoopBackOff' } });
      await pause(Math.min(this.crashes * 500, 5000), signal);
      this.restartCount++;
    }
  }

  /** Throws if the container cannot start yet. */
  private async runOnce(): Promise<number> {
    const running = await this.start();
    const startedAt = timestamp();
    const exited = new AbortController();
    this.output = () => running.output();
    this.enter({ running: { startedAt } });
    const { container, podIP } = this;
    void followProbe(container, podIP, container.readinessProbe, exited.signal, (ready) => {
      this.ready = ready;
      this.changed();
    });
    void followProbe(container, podIP, container.livenessProbe, exited.signal, (live) => live || void this.kill());

    const exitCode = await running.exited;
    exited.abort();
    this.running = undefined;
    this.ready = false;
    const quotesLog = exitCode !== 0 && container.terminationMessagePolicy === 'FallbackToLogsOnError';
    const message = this.sandbox.takeTerminationMessage() ?? (quotesLog ? running.output().slice(-2048) : undefined);
    const reason = exitCode === 0 ? 'Completed' : 'Error';
    this.state = {
      terminated: { exitCode, reason, message: message || undefined, startedAt, finishedAt: timestamp() },
    };
    return exitCode;
  }

  private async start(): Promise<RunningContainer> {
    const { pod, sandbox, context, place } = this;
    const missing = [...(pod.spec?.initContainers ?? []), this.container].find(({ image }) =>
      image?.includes(MISSING_IMAGE),
    );
    if (missing)
      throw Object.assign(new Error(`Back-off pulling image "${missing.image}"`), { reason: 'ImagePullBackOff' });
    await this.attachVolumes();
    const { command, env } = sandbox.invocation({ podIP: this.podIP, hostIP: this.hostIP });
    const kubeconfig = runsOurProgram(command) ? await this.prepareProcess() : undefined;
    this.ending.signal.throwIfAborted();
    if (context.switches.stopped.some(({ program, where }) => program === programOf(pod) && covers(where, place))) {
      throw Object.assign(new Error('the lab keeps this program stopped'), { reason: 'CrashLoopBackOff' });
    }
    if (!runsOurProgram(command)) return (this.running = this.simulate(command, env));
    for (const [name, value] of Object.entries(env)) env[name] = sandbox.relocate(value);
    const fromLab = { KUBECONFIG: kubeconfig, LAB_NODE_SOCKET: context.nodeSocket(place.node) };
    const relocated = command.map((argument) => sandbox.relocate(argument));
    return (this.running = startProcess(this.container.image, relocated, { ...env, ...fromLab }, this.logFile));
  }

  private async attachVolumes(): Promise<void> {
    const { view, attachments } = this.context;
    const { namespace, node } = this.place;
    const volumes = claimsOf(this.pod).map((name) => {
      const volume = boundVolume(view, view.claims.get({ namespace, name }));
      if (!volume) throw new Error(`persistentvolumeclaim "${name}" is missing or not bound`);
      return volume;
    });
    await attachments?.attach(this.pod.metadata.uid, node, volumes);
  }

  /** Mounts the pod's files, and resolves to a kubeconfig with its ServiceAccount's token, if it is to have one. */
  private async prepareProcess(): Promise<string | undefined> {
    const { view, access } = this.context;
    const { metadata, spec } = this.pod;
    const { name, namespace, uid } = metadata;
    // A restarted container finds its mounts as they were, lag included.
    if (!this.lastState) this.sandbox.mount();
    if (!spec?.volumes?.some((volume) => volume.name.startsWith('kube-api-access-'))) return undefined;
    const account = objectPath(serviceAccounts, { namespace, name: spec.serviceAccountName ?? 'default' });
    const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name, uid };
    const { status } = await view.client.request<{ status: { token: string } }>('POST', `${account}/token`, {
      body: { spec: { expirationSeconds: TOKEN_SECONDS, boundObjectRef } },
    });
    return writeKubeconfig(join(this.sandbox.directory, '.kubeconfig'), { ...access, token: status.token, namespace });
  }

  private simulate(command: string[], env: Record<string, string>): RunningContainer {
    const { metadata, spec } = this.pod;
    const isService = spec?.restartPolicy === 'Always';
    const running = startSimulation(command.length > 0 ? command : isService ? ['sleep', 'infinity'] : ['true'], env);
    if (isService) return running;
    const { cluster, namespace } = this.place;
    const job = metadata.labels?.['batch.kubernetes.io/job-name'];
    const who = { cluster, namespace, pod: metadata.name, job, serviceAccountName: spec?.serviceAccountName };
    const run: SimulatedRun = { ...who, command, env, startedAt: Date.now() };
    this.context.switches.simulatedRuns.push(run);
    void running.exited.then((exitCode) => Object.assign(run, { exitCode, finishedAt: Date.now() }));
    return running;
  }

  private enter(state: ContainerState): void {
    this.state = state;
    this.changed();
  }
}
