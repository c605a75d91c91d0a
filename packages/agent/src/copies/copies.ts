import { drbdResources, type DrbdResource, type ReplicaReport } from '@site-recovery/api';
import {
  Controller,
  errorMessage,
  jsonEqual,
  pause,
  StatusWriter,
  type Cache,
  type Program,
  type ReconcileResult,
  type Stored,
} from '@site-recovery/kube';
import { FOLLOW_EVENTS_COMMAND } from '../drbd/commands.ts';
import { sharedSecret } from '../drbd/config.ts';
import { interrupts, parseEvent } from '../drbd/events.ts';
import { isOurResource, resourceName } from '../node/paths.ts';
import type { ReadyNode } from '../node/survey.ts';
import { Copy } from './copy.ts';
import { priorityOfReport } from './report-priority.ts';

/** Most of a reconcile is spent waiting for commands, and a site's VMs all freeze at once. */
const CONCURRENCY = 32;
/** A frozen VM waits for its report, which asks for a grant. */
const REPORTS_IN_FLIGHT = 16;
const STREAM_RETRY_MS = 1000;

export interface CopiesOptions {
  program: Program;
  node: ReadyNode;
  nodeName: string;
  /** The DRBDResources that are labelled for this node. */
  resources: Cache<DrbdResource>;
  readPeerKey: () => Promise<string>;
}

/** All that the agent acts on. Its own reports do not wake it. */
const intentOf = (resource: Stored<DrbdResource> | undefined): unknown => {
  const { uid, generation, deletionTimestamp } = resource?.metadata ?? {};
  return { uid, generation, deletionTimestamp, placement: resource?.status?.placement };
};

/** Makes DRBD match the node's DRBDResources. Its keys are DRBD's names for them. */
export class Copies {
  private readonly options: CopiesOptions;
  private readonly controller: Controller;
  private readonly copies = new Map<string, Copy>();
  private readonly reports: StatusWriter;
  private readonly latestReports = new Map<string, { resource: Stored<DrbdResource>; report: ReplicaReport }>();

  constructor(options: CopiesOptions) {
    this.options = options;
    const { program, resources } = options;
    this.reports = new StatusWriter(program.log, REPORTS_IN_FLIGHT);
    this.controller = new Controller({
      name: 'copies',
      log: program.log,
      concurrency: CONCURRENCY,
      reconcile: (name) => this.reconcile(name),
    });
    resources.addIndex('drbdName', ({ metadata }) => resourceName(metadata));
    resources.onChange((resource, old) => {
      const changed = resource ?? old;
      if (!changed) return;
      const name = resourceName(changed.metadata);
      if (!jsonEqual(intentOf(resource), intentOf(old))) this.controller.add(name);
      // A write that timed out may land after a later report was found to need none.
      else this.submitReport(name);
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.controller.run(signal), this.reports.run(signal), this.followEvents(signal)]);
  }

  private async followEvents(signal: AbortSignal): Promise<void> {
    const { node, program, resources } = this.options;
    const [command, ...args] = FOLLOW_EVENTS_COMMAND;
    while (!signal.aborted) {
      // The stream begins by listing what is up. What is down, or was missed, needs a look too.
      for (const copy of this.copies.values()) copy.interrupted = true;
      for (const { metadata } of resources.list()) this.controller.add(resourceName(metadata));
      await node.host
        .stream(command, args, (line) => this.hear(line), signal)
        .catch((error: unknown) => program.log.warn({ cause: errorMessage(error) }, "cannot follow DRBD's events"));
      await pause(STREAM_RETRY_MS, signal);
    }
  }

  private hear(line: string): void {
    const event = parseEvent(line);
    if (!event || !isOurResource(event.resource)) return;
    const copy = this.copies.get(event.resource);
    if (copy && interrupts(event)) copy.interrupted = true;
    this.controller.add(event.resource);
  }

  private copyOf(name: string): Copy {
    const { node, program, readPeerKey } = this.options;
    const secret = async (): Promise<string> => sharedSecret(await readPeerKey(), name);
    const copy = this.copies.get(name) ?? new Copy(name, node, secret, program.log.child({ resource: name }));
    this.copies.set(name, copy);
    return copy;
  }

  private async reconcile(name: string): Promise<ReconcileResult> {
    const [resource] = this.options.resources.byIndex('drbdName', name);
    const placement = resource?.status?.placement;
    const copy = this.copyOf(name);
    if (!resource || placement?.node !== this.options.nodeName || (await copy.isLeftOver({ resource, placement }))) {
      await copy.clear();
      this.copies.delete(name);
      this.latestReports.delete(name);
      return placement?.node === this.options.nodeName ? { requeueAfterMs: 0 } : undefined;
    }
    const { report, lookAgainInMs } = await copy.converge({ resource, placement });
    this.latestReports.set(name, { resource, report });
    this.submitReport(name);
    return { requeueAfterMs: lookAgainInMs };
  }

  private submitReport(name: string): void {
    const latest = this.latestReports.get(name);
    if (!latest) return;
    const { resource, report } = latest;
    const published = this.options.resources.get(resource.metadata)?.status?.replica;
    this.reports.submit(name, () => this.publish(resource, report), priorityOfReport(published, report));
  }

  private async publish({ metadata }: Stored<DrbdResource>, report: ReplicaReport): Promise<void> {
    const { resources, program } = this.options;
    const latest = resources.get(metadata);
    const applies = latest?.metadata.uid === metadata.uid && latest.status?.placement?.id === report.placement;
    if (!applies || jsonEqual(latest.status?.replica, report)) return;
    const patch = [
      { op: 'test', path: '/metadata/uid', value: metadata.uid },
      { op: 'test', path: '/status/placement/id', value: report.placement },
      { op: 'add', path: '/status/replica', value: report },
    ] as const;
    await program.client.jsonPatch(drbdResources, metadata, patch, { subresource: 'status' });
  }
}
