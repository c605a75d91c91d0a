import { randomBytes } from 'node:crypto';
import type { DrbdResource, Placement, ReplicaReport } from '@site-recovery/api';
import {
  awaitsClose,
  freshMemory,
  isHeldApart,
  nextStep,
  reportOf,
  visitorReportOf,
  type Access,
  type DrbdState,
  type Facts,
  type Memory,
  type Step,
} from '@site-recovery/arbitration';
import { jsonEqual, type Logger, type Stored } from '@site-recovery/kube';
import { PathSurvey } from '../access/path-survey.ts';
import { admitNewIdentities, performOnPaths, type PathPlace } from '../access/perform.ts';
import { downCommand, readStateCommand, rekeyCommands } from '../drbd/commands.ts';
import { renderConfig, type ResourceConfig } from '../drbd/config.ts';
import { parseState } from '../drbd/events.ts';
import { freeBacking } from '../node/backings.ts';
import { backingLinks, configPath, memoryPath } from '../node/paths.ts';
import { NodeProblem, run } from '../node/run.ts';
import type { ReadyNode } from '../node/survey.ts';
import { BackingSurvey, placedVolumes } from './backing-survey.ts';
import { HoldClock } from './hold-clock.ts';
import { MemoryFile, type Saved } from './memory-file.ts';
import { Pacing } from './pacing.ts';
import { perform, unlinkFrontends, type Workplace } from './perform.ts';
import { attempt } from './steps.ts';
import { isSyncing, SyncWatch } from './sync-watch.ts';
import type { VisitOutcome } from './visitor.ts';

const POLL_MS = 2000;
const POLL_CLOSE_MS = 200;
/** A Primary that writes alone gets further ahead with no event to say so. */
const POLL_ALONE_MS = 30_000;

export interface Outcome extends VisitOutcome {
  report: ReplicaReport;
}

interface Assignment {
  resource: Stored<DrbdResource>;
  placement: Placement;
}

/** One VM's DRBD resource on this node. Calls must not overlap. */
export class Copy {
  /** Set when the connection is seen to drop. What happened before this process began is unknown. */
  interrupted = true;
  /** Set when the peer key has changed, until DRBD and the exports have the new one. */
  hasOldKey = false;
  private readonly name: string;
  private readonly node: ReadyNode;
  private readonly secret: () => Promise<string>;
  private readonly log: Logger;
  private readonly file: MemoryFile;
  private readonly backings: BackingSurvey;
  private readonly paths: PathSurvey;
  private readonly pacing = new Pacing();
  private readonly syncWatch = new SyncWatch();
  private readonly holdClock = new HoldClock();
  private observedAt = 0;
  private writtenConfig?: string;

  constructor(
    name: string,
    node: ReadyNode,
    secret: () => Promise<string>,
    log: Logger,
    paths = new PathSurvey(node.host, name, true),
  ) {
    this.paths = paths;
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
    const drbd = await this.read();
    // An export whose removal a freeze held up can outlast DRBD.
    if (drbd || (await this.paths.read()).exports.length > 0) await this.shutOutAll(saved?.uid ?? '');
    if (drbd) await run(host, downCommand(this.name));
    if (this.paths.devices.length > 0) this.paths.forget('devices');
    await unlinkFrontends(host, saved?.uid ?? '', held);
    for (const volume of held) await freeBacking(host, this.name, volume, saved?.images[volume]);
    await run(host, ['rm', '-f', configPath(this.name), memoryPath(this.name)]);
  }

  /** Takes steps until none is left that can be taken now. */
  async converge(assignment: Assignment): Promise<Outcome> {
    const { resource, placement } = assignment;
    await this.backings.update(resource, placedVolumes(resource, placement));
    this.paths.lookAgain();
    let facts = await this.observe(assignment);
    for (;;) {
      const resting = new Set<string>();
      const step = nextStep(facts, (name) => this.pacing.isResting(name, Date.now()) && !!resting.add(name));
      if (!step) {
        if (this.hasOldKey) await this.rekey(facts, assignment, resting);
        return this.outcome(facts, resting);
      }
      const memory = await this.take(step, facts, assignment);
      // It would be chosen again for ever, and no other VM on the node would get a turn.
      if (step.operations.length === 0 && jsonEqual(memory, facts.memory))
        throw new Error(`The step ${step.name} changes nothing`);
      const isOutdated = step.operations.length > 0 || facts.interrupted;
      facts = isOutdated ? await this.observe(assignment) : { ...facts, memory };
    }
  }

  private async rekey(facts: Facts, assignment: Assignment, resting: Set<string>): Promise<void> {
    const operate = async (): Promise<void> => {
      const place = await this.workplace(assignment, facts, await this.load(assignment));
      await place.writeConfig();
      for (const command of rekeyCommands(place)) await run(place.host, command);
      await admitNewIdentities(place.paths);
    };
    this.hasOldKey = false;
    const step = { name: 'rekey', operations: [] };
    const isDue = !this.pacing.isResting(step.name, Date.now());
    if (isDue && (await attempt(step, operate, { pacing: this.pacing, log: this.log }))) return;
    this.hasOldKey = true;
    resting.add(step.name);
  }

  private async shutOutAll(resourceUid: string): Promise<void> {
    const place = this.pathPlace(resourceUid, undefined);
    this.paths.lookAgain();
    const { devices, exports } = await this.paths.read();
    for (const { number: volume } of devices.filter(({ source }) => source === 'copy'))
      await performOnPaths({ do: 'closeDevice', volume }, place);
    for (const { visit } of exports) {
      await performOnPaths({ do: 'stopExport', visit }, place);
      await performOnPaths({ do: 'removeExport', visit }, place);
    }
    await performOnPaths({ do: 'removeSlots' }, place);
  }

  private pathPlace(resourceUid: string, drbd: DrbdState | undefined): PathPlace {
    const { name: resource, node, paths: survey, secret } = this;
    const minorOf = (volume: number): number | undefined =>
      drbd?.volumes.find(({ number }) => number === volume)?.minor;
    return {
      host: node.host,
      address: node.address,
      resource,
      resourceUid,
      survey,
      secret,
      minorOf,
      admit: node.admit,
    };
  }

  private async accessOf({ resource: { status }, placement }: Assignment): Promise<Access | undefined> {
    const { node, successor } = placement;
    return status?.mobility && { node, successor, visits: status.visits, paths: await this.paths.read() };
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
    const facts = {
      spec: resource.spec,
      deleting: resource.metadata.deletionTimestamp !== undefined,
      placement: placement.id,
      endpoint: { address: this.node.address, port: placement.port },
      backings: this.backings.sizes,
      sectorSizes: this.backings.sectorSizes,
      memory,
      drbd,
      interrupted: this.interrupted,
      access: await this.accessOf(assignment),
    };
    const holdSeconds = resource.spec.resyncHoldSeconds;
    this.observedAt = performance.now();
    const holdHasRunOut = this.holdClock.observe(
      holdSeconds && isHeldApart(facts) ? holdSeconds : undefined,
      this.observedAt,
    );
    return { ...facts, holdHasRunOut };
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
    const operate = async (): Promise<void> => {
      const place = await this.workplace(assignment, facts, saved);
      const { peer } = place.config;
      if (peer && step.operations.some((operation) => operation.do === 'connect'))
        await this.node.admit?.(peer.address);
      for (const operation of step.operations) await perform(operation, place);
    };
    const hasSucceeded = await attempt(step, operate, {
      pacing: this.pacing,
      log: this.log,
      seq: facts.spec.record?.seq,
    });
    return hasSucceeded ? (await this.remember(assignment, step.after)).memory : saved.memory;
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
      paths: this.pathPlace(saved.uid, facts.drbd),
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
    const { access, spec, memory } = facts;
    const visitor = access && visitorReportOf({ ...access, spec, tenure: memory.tenure });
    const mustPoll = isSyncing(facts.drbd) || (this.backings.isWaiting && !report.released);
    const isAlone = report.writable && !report.inSync;
    const delay = Math.min(
      this.pacing.nextTryAt(resting) - now,
      this.holdClock.untilChange(this.observedAt),
      awaitsClose(facts) ? POLL_CLOSE_MS : Infinity,
      mustPoll ? POLL_MS : isAlone ? POLL_ALONE_MS : Infinity,
    );
    return { report: { ...report, problem }, visitor, lookAgainInMs: delay === Infinity ? undefined : delay };
  }
}
