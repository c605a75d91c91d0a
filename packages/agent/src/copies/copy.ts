import { randomBytes } from 'node:crypto';
import type { DrbdResource, Placement, Problem, ReplicaReport } from '@site-recovery/api';
import {
  freshMemory,
  nextStep,
  reportOf,
  type DrbdState,
  type Facts,
  type Memory,
  type Step,
} from '@site-recovery/arbitration';
import { errorMessage, type Logger, type Stored } from '@site-recovery/kube';
import { downCommand, readStateCommand } from '../drbd/commands.ts';
import { renderConfig, type ResourceConfig } from '../drbd/config.ts';
import { parseState } from '../drbd/events.ts';
import { freeBacking } from '../node/backings.ts';
import { backingLinks, configPath, memoryPath } from '../node/paths.ts';
import { NodeProblem, run } from '../node/run.ts';
import type { ReadyNode } from '../node/survey.ts';
import { BackingSurvey, placedVolumes } from './backing-survey.ts';
import { MemoryFile, type Saved } from './memory-file.ts';
import { Pacing } from './pacing.ts';
import { perform, unlinkFrontends, type Workplace } from './perform.ts';
import { isSyncing, SyncWatch } from './sync-watch.ts';

const POLL_MS = 2000;
/** A Primary that writes alone gets further ahead with no event to say so. */
const POLL_ALONE_MS = 30_000;

const REFUSED_CONNECTION: Problem = {
  reason: 'ConnectionRefused',
  message:
    "DRBD drops the connection as soon as it is made: the copies' data, sizes or peer keys disagree, or a node's usermode_helper is not disabled. The node's kernel log has the cause.",
};

/** These can succeed and leave things as they were. They are paced as failures until DRBD shows their effect. */
const problemIfRepeated = (step: string): Problem | undefined => {
  if (step === 'connect') return REFUSED_CONNECTION;
  if (!/^(attach|grow|resume)/.test(step)) return undefined;
  return { reason: 'CommandFailed', message: `DRBD does not keep to "${step}". The node's kernel log has the cause.` };
};

export interface Outcome {
  report: ReplicaReport;
  /** Absent when only an event can change anything. */
  lookAgainInMs?: number;
}

interface Assignment {
  resource: Stored<DrbdResource>;
  placement: Placement;
}

/** One VM's DRBD resource on this node. Calls must not overlap. */
export class Copy {
  /** Set when the connection is seen to drop. What happened before this process began is unknown. */
  interrupted = true;
  private readonly name: string;
  private readonly node: ReadyNode;
  private readonly secret: () => Promise<string>;
  private readonly log: Logger;
  private readonly file: MemoryFile;
  private readonly backings: BackingSurvey;
  private readonly pacing = new Pacing();
  private readonly syncWatch = new SyncWatch();
  private writtenConfig?: string;

  constructor(name: string, node: ReadyNode, secret: () => Promise<string>, log: Logger) {
    this.name = name;
    this.node = node;
    this.secret = secret;
    this.log = log;
    this.file = new MemoryFile(node.host, name);
    this.backings = new BackingSurvey(node.host);
  }

  /** Whether the node holds what an earlier DRBDResource of this name, or an earlier placement, left behind. */
  async isLeftOver({ resource, placement }: Assignment): Promise<boolean> {
    const saved = await this.file.read();
    return saved !== undefined && (saved.uid !== resource.metadata.uid || saved.placement !== placement.id);
  }

  /** Removes every trace from the node. DRBD refuses while a VM has a disk open, and the data is never touched. */
  async clear(): Promise<void> {
    const { host } = this.node;
    const saved = await this.file.read();
    const held = saved?.memory.held ?? [];
    if (await this.read()) await run(host, downCommand(this.name));
    await unlinkFrontends(host, saved?.uid ?? '', held);
    for (const volume of held) await freeBacking(host, this.name, volume, saved?.images[volume]);
    await run(host, ['rm', '-f', configPath(this.name), memoryPath(this.name)]);
  }

  /** Takes steps until none is left that can be taken now. */
  async converge(assignment: Assignment): Promise<Outcome> {
    const { resource, placement } = assignment;
    await this.backings.update(resource, placedVolumes(resource, placement));
    let facts = await this.observe(assignment);
    for (;;) {
      const resting = new Set<string>();
      const step = nextStep(facts, (name) => this.pacing.isResting(name, Date.now()) && !!resting.add(name));
      if (!step) return this.outcome(facts, resting);
      const memory = await this.take(step, facts, assignment);
      const isOutdated = step.operations.length > 0 || facts.interrupted;
      facts = isOutdated ? await this.observe(assignment) : { ...facts, memory };
    }
  }

  private async read(): Promise<DrbdState | undefined> {
    return parseState(await run(this.node.host, readStateCommand(this.name)), this.name);
  }

  private async observe(assignment: Assignment): Promise<Facts> {
    const { resource, placement } = assignment;
    const { memory } = await this.load(assignment);
    // Only an offer that awaits its echo can be spoiled by what came before this reading.
    if (!memory.offered || memory.confirmed) this.interrupted = false;
    const drbd = await this.read();
    if (drbd?.volumes.some(({ replication }) => replication !== 'Off')) this.pacing.forget('connect');
    return {
      spec: resource.spec,
      deleting: resource.metadata.deletionTimestamp !== undefined,
      placement: placement.id,
      endpoint: { address: this.node.address, port: placement.port },
      backings: this.backings.sizes,
      sectorSizes: this.backings.sectorSizes,
      memory,
      drbd,
      interrupted: this.interrupted,
    };
  }

  private async load({ resource, placement }: Assignment): Promise<Saved> {
    const known = await this.file.read();
    if (known) return known;
    const memory = freshMemory(randomBytes(6).toString('hex'), resource.status?.replica, resource.spec.record?.grant);
    const saved = { uid: resource.metadata.uid, placement: placement.id, memory, images: {} };
    await this.file.write(saved);
    return saved;
  }

  private async remember(assignment: Assignment, changes: Partial<Memory> = {}): Promise<Saved> {
    const { memory, images, ...owner } = await this.load(assignment);
    const saved = { ...owner, memory: { ...memory, ...changes }, images: { ...images, ...this.backings.images } };
    await this.file.write(saved);
    return saved;
  }

  private async take(step: Step, facts: Facts, assignment: Assignment): Promise<Memory> {
    const saved = await this.remember(assignment, step.before);
    if (step.operations.length === 0) return saved.memory;
    try {
      const place = await this.workplace(assignment, facts, saved);
      for (const operation of step.operations) await perform(operation, place);
    } catch (error) {
      const problem = {
        reason: error instanceof NodeProblem ? error.reason : 'CommandFailed',
        message: errorMessage(error),
      };
      if (this.pacing.failed(step.name, problem, Date.now()))
        this.log.warn({ step: step.name, ...problem }, 'a step failed');
      return saved.memory;
    }
    this.log.info({ step: step.name, seq: facts.spec.record?.seq }, 'took a step');
    const repeated = problemIfRepeated(step.name);
    if (repeated) this.pacing.failed(step.name, repeated, Date.now());
    else this.pacing.forget(step.name);
    if (step.operations.some((operation) => operation.do === 'disconnect')) this.pacing.forget('connect');
    return (await this.remember(assignment, step.after)).memory;
  }

  private async workplace({ resource, placement }: Assignment, facts: Facts, saved: Saved): Promise<Workplace> {
    const { name, node } = this;
    const { memory } = saved;
    const volumes = placedVolumes(resource, placement);
    const config: ResourceConfig = {
      major: node.major,
      name,
      site: resource.spec.site,
      hostname: node.hostname,
      secret: await this.secret(),
      // 8.4 knows a connection by its two addresses, so they change only when it is made anew.
      own: memory.endpoints?.own ?? facts.endpoint,
      peer: memory.endpoints?.peer ?? resource.spec.peer,
      fenced: memory.fenced ?? true,
      maxSyncRate: resource.spec.maxSyncRate,
      volumes: volumes.flatMap(({ number, minor, sizeBytes, attach }) =>
        attach && sizeBytes
          ? [{ number, minor, sizeBytes, unmapping: this.backings.unmappingOf(number), ...backingLinks(name, number) }]
          : [],
      ),
    };
    return {
      host: node.host,
      config,
      configPath: configPath(name),
      state: facts.drbd,
      saved,
      writeConfig: async () => {
        const text = renderConfig(config);
        if (text !== this.writtenConfig) await node.host.writeFile(configPath(name), text);
        this.writtenConfig = text;
      },
      find: async (number) => {
        const volume = volumes.find((candidate) => candidate.number === number);
        const backing = volume && (await this.backings.measure(resource, volume));
        if (!backing) throw new NodeProblem('DeviceMissing', `The devices of volume ${number} are not on the node.`);
        return { volume, backing };
      },
    };
  }

  private outcome(facts: Facts, resting: Set<string>): Outcome {
    const now = Date.now();
    const report = reportOf(facts);
    const stall = this.syncWatch.problemOf(facts.drbd, now);
    const problems = [report.problem, this.backings.problem, this.pacing.problemOf(resting, now), stall].filter(
      (each) => each !== undefined,
    );
    const problem = problems[0] && {
      reason: problems[0].reason,
      message: problems.map(({ message }) => message).join(' '),
    };
    const mustPoll = isSyncing(facts.drbd) || (this.backings.isWaiting && !report.released);
    const isAlone = report.writable && !report.inSync;
    const delay = Math.min(
      this.pacing.nextTryAt(resting) - now,
      mustPoll ? POLL_MS : isAlone ? POLL_ALONE_MS : Infinity,
    );
    return { report: { ...report, problem }, lookAgainInMs: delay === Infinity ? undefined : delay };
  }
}
