import type { CommandResult } from '@site-recovery/agent';
import {
  keyOf,
  KubeClient,
  kubeConfigFromFile,
  type ObjectName,
  type Resource,
  type Stored,
} from '@site-recovery/kube';
import { condaTool } from '../lab/binaries/conda.ts';
import { run, type RunOptions } from '../lab/commands.ts';
import type { Layout } from '../lab/layout.ts';
import { applyAll, resourceOf, type Manifest } from '../lab/manifest.ts';
import type { ClusterName } from '../lab/options.ts';
import { waitFor } from '../lab/wait-for.ts';

/** An administrator's client for one of the lab's clusters. Unknown fields are errors, and no cut affects it. */
export class Cluster extends KubeClient {
  readonly kubeconfig: string;
  /** For a site: reaches it as the manager cluster does, so that `cut` applies. Make credentials with this one. */
  readonly routedKubeconfig: string;

  constructor(
    readonly name: ClusterName,
    private readonly layout: Layout,
  ) {
    super(kubeConfigFromFile(layout.kubeconfig(name)), { fieldManager: 'scenario', strict: true, timeoutMs: 30_000 });
    this.kubeconfig = layout.kubeconfig(name);
    this.routedKubeconfig = layout.routedKubeconfig(name);
  }

  /** Applies objects of any kind, server-side and in order. */
  applyAll(...objects: (object | object[])[]): Promise<Stored<Manifest>[]> {
    return applyAll(this, objects.flat());
  }

  /** Creates objects of any kind, in order. Unlike applying, that leaves no lasting claim on their fields. */
  async createAll(...objects: (object | object[])[]): Promise<void> {
    for (const object of objects.flat() as Manifest[]) {
      const resource = await resourceOf(this, object);
      await (object.kind === 'Namespace' ? this.apply(resource, object) : this.create(resource, object));
    }
  }

  /** Resolves to the object once it exists and passes the check. */
  until<T>(
    resource: Resource<T>,
    target: ObjectName,
    check: (object: Stored<T>) => unknown = () => true,
  ): Promise<Stored<T>> {
    const description = `${resource.kind} ${keyOf(target)} on ${this.name} to pass ${String(check)}`;
    return waitFor(description, () => this.get(resource, target), { until: check });
  }

  untilPhase<T extends { status?: { phase?: string } }>(
    resource: Resource<T>,
    target: ObjectName,
    phase: string,
  ): Promise<Stored<T>> {
    const description = `${resource.kind} ${keyOf(target)} on ${this.name} to be ${phase}`;
    const until = (object: T): boolean => object.status?.phase === phase;
    return waitFor(description, () => this.get(resource, target), { until });
  }

  async untilGone(resource: Resource<unknown>, target: ObjectName): Promise<void> {
    const description = `${resource.kind} ${keyOf(target)} on ${this.name} to be gone`;
    const probe = async (): Promise<{ left: unknown }> => ({ left: await this.get(resource, target) });
    await waitFor(description, probe, { until: ({ left }) => !left });
  }

  /** Collects every version of an object from now on, until the returned function is called. */
  async record<T>(resource: Resource<T>, { namespace, name }: ObjectName): Promise<() => Promise<Stored<T>[]>> {
    const selection = { namespace, fieldSelector: { 'metadata.name': name } };
    const { items: versions, resourceVersion } = await this.snapshot(resource, selection);
    const stop = new AbortController();
    const watching = this.watch(resource, {
      ...selection,
      resourceVersion,
      timeoutSeconds: 600,
      signal: stop.signal,
      onEvent: ({ type, object }) => type === 'BOOKMARK' || versions.push(object),
    });
    const failure = watching.then(
      () => new Error('The watch ended early'),
      (error: Error) => (stop.signal.aborted ? undefined : error),
    );
    return async () => {
      stop.abort();
      const error = await failure;
      if (error) throw error;
      return versions;
    };
  }

  /** Resolves whatever the exit code, as `oc` and `tsrctl` do. */
  kubectl(args: readonly string[], options?: RunOptions): Promise<CommandResult> {
    return this.runTool(this.layout.tool('kubectl'), args, options);
  }

  async oc(args: readonly string[], options?: RunOptions): Promise<CommandResult> {
    return this.runTool(await condaTool('oc', 'openshift-cli'), args, options);
  }

  tsrctl(args: readonly string[], options?: RunOptions): Promise<CommandResult> {
    return this.runTool(this.layout.tool('tsrctl'), args, options);
  }

  private runTool(tool: string, args: readonly string[], options: RunOptions = {}): Promise<CommandResult> {
    const env = { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: this.layout.kubectlCache, ...options.env };
    return run(tool, args, { ...options, env });
  }
}
