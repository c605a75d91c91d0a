// Drills and their reports. They share one lab, and the tests that disturb it come last.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  bySeniority,
  DRILLS_AT_ONCE_PER_GROUP,
  failoverRequests,
  findCondition,
  isInFlight,
  isQueued,
  LABELS,
  protectionGroups,
  protectionRequests,
  protectionZones,
  recoveryPoints,
  rpoEvents,
  testFailovers,
} from '@site-recovery/api';
import {
  events,
  namespaces,
  networkPolicies,
  nodes,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  secrets,
} from '@site-recovery/kube';
import {
  virtualMachineInstances,
  virtualMachines,
  volumeSnapshotContents,
  volumeSnapshots,
} from '@site-recovery/kubevirt';
import {
  failoverRequestFor,
  follow,
  inFlight,
  inZone,
  requestOf,
  story,
  testFailoverFor,
  useLab,
  waitFor,
  ZONE_NAME,
  ZONE_NAMESPACE,
} from '../harness/index.ts';
import { startPoint } from '../harness/points.ts';
import { db, protectEstate, web } from './drills/estate.ts';

const lab = useLab({
  drillApis: true,
  zoneSpec: {
    maxConcurrentDrills: 32,
    mappings: { networks: [{ cluster1: 'lan-east', cluster2: 'lan-west', test: 'bubble' }] },
  },
});

const vmOf = (group: string) => ({ namespace: group, name: 'vm' });

const probing = (...reachability: any[]) => ({ verification: { reachability } });
/** Nothing listens there, so the drill stays in its Probe step. */
const ENDLESS = probing({ type: 'tcp', port: 9999, timeout: '10m' });

const startDrill = async (group: string, spec: any = {}) =>
  (await lab.manager.create(testFailovers, testFailoverFor(group, spec))).metadata;
const ended = (drill: any) => lab.manager.until(testFailovers, drill, (latest) => !isInFlight(latest));
const runDrill = async (group: string, spec?: any) => ended(await startDrill(group, spec));
const verdictOf = (drill: any) => findCondition(drill, 'Succeeded');
const cleanedUp = (drill: any) =>
  lab.manager.until(testFailovers, drill, (latest) => findCondition(latest, 'CleanedUp')?.status === 'True');

/** Starts a drill, and resolves as soon as a watch shows it in the step. */
async function drillInStep(step: string, group: string, spec: any) {
  const drill = testFailoverFor(group, spec);
  const stop = new AbortController();
  const cache = await follow(lab.manager, testFailovers, stop.signal);
  const reached = new Promise<void>((resolve, reject) =>
    cache.onChange((latest) => {
      if (latest?.metadata.name !== drill.metadata.name) return;
      if (latest.status?.steps?.some(({ name, startedAt }) => name === step && startedAt)) resolve();
      else if (!isInFlight(latest)) reject(new Error(verdictOf(latest)?.message));
    }),
  );
  await lab.manager.create(testFailovers, drill);
  await reached.finally(() => stop.abort());
  return drill.metadata;
}

async function madeBy(uid: string) {
  const lists = [namespaces, volumeSnapshots, volumeSnapshotContents].map((kind: any) =>
    lab.cluster2.list(kind, { labelSelector: { [LABELS.drill]: uid } }),
  );
  return (await Promise.all(lists)).flat().map(({ kind }) => kind);
}

const rpoEventsOf = (group: string) => lab.manager.list(rpoEvents, { labelSelector: { [LABELS.group]: group } });

const folder = mkdtempSync(join(tmpdir(), 'reports-'));
afterAll(() => rmSync(folder, { recursive: true }));
const report = (...args: string[]) => lab.manager.tsrctl(['report', '-n', ZONE_NAMESPACE, ...args], { cwd: folder });

beforeAll(() => protectEstate(lab));

describe('a drill', () => {
  test.concurrent(
    'boots copies tier by tier in isolated sandboxes, probes them, and keeps them until it is deleted',
    async () => {
      const drill = await runDrill('shop', {
        cleanupPolicy: 'Manual',
        ...probing(
          { type: 'tcp', port: 5432, vmName: 'db' },
          { type: 'http', port: 8080, vmName: 'web', endpoint: '/status/204', expectedStatus: 204 },
        ),
      });
      expect(verdictOf(drill)).toMatchObject({ status: 'True' });
      const {
        virtualMachines: [first, second],
        sandboxes,
        targetCluster,
      } = drill.status as any;
      expect(targetCluster).toBe('cluster2');
      expect(first).toMatchObject({
        ...db,
        state: 'Passed',
        consistency: 'GuestFreeze',
        probes: [{ port: 5432, state: 'Passed' }],
      });
      expect(second).toMatchObject({
        ...web,
        state: 'Passed',
        consistency: 'SingleDisk',
        probes: [{ port: 8080, state: 'Passed' }],
      });
      expect(Date.parse(second.startedAt)).toBeGreaterThanOrEqual(Date.parse(first.readyAt));
      expect((await lab.auditVm(`${sandboxes[0].namespace}/db`)).origin).toMatchObject({
        vm: 'shop/db',
        missingWrites: 0,
      });
      await lab.untilWriting(db, 'cluster1');

      const { namespace } = sandboxes[1];
      const peers = [{ namespaceSelector: { matchLabels: { [LABELS.drill]: drill.metadata.uid } } }];
      expect((await lab.cluster2.list(networkPolicies, { namespace })).map(({ spec }) => spec)).toEqual([
        { podSelector: {}, policyTypes: ['Ingress', 'Egress'], ingress: [{ from: peers }], egress: [{ to: peers }] },
      ]);
      const copy = await lab.cluster2.get(virtualMachineInstances, { namespace, name: 'web' });
      expect(copy?.spec.networks?.[1].multus?.networkName).toContain('bubble');
      expect(await lab.cluster2.get(secrets, { namespace, name: 'ssh' })).toMatchObject({
        data: { key: btoa('public') },
      });
      expect(await lab.cluster2.list(pods, { namespace, fieldSelector: 'status.phase=Succeeded' })).toHaveLength(1);
      expect(await lab.cluster2.list(volumeSnapshots, { namespace: 'shop' })).toHaveLength(2);
      await lab.manager.until(
        testFailovers,
        drill.metadata,
        (latest) => findCondition(latest, 'CleanedUp')?.reason === 'Kept',
      );
      await lab.manager.until(
        protectionGroups,
        inZone('shop'),
        ({ status }) => status?.lastSuccessfulDrill?.name === drill.metadata.name,
      );

      expect(await report(drill.metadata.name)).toMatchObject({
        exitCode: 0,
        stdout: `Wrote ${drill.metadata.name}.html\n`,
      });
      expect(readFileSync(join(folder, `${drill.metadata.name}.html`), 'utf8')).toMatch(
        /Probes passed<\/dt><dd>2 of 2.*shop-front\/web.*\/status\/204/s,
      );

      await lab.manager.delete(testFailovers, drill.metadata);
      await lab.manager.untilGone(testFailovers, drill.metadata);
      expect(await lab.cluster2.get(namespaces, { name: namespace })).toBeUndefined();
    },
  );

  test.concurrent(
    'by group snapshot copies a prefix of the writes, leaves production alone, and cleans up by itself',
    async () => {
      const vm = vmOf('grouped');
      const { status: before } = (await lab.manager.get(protectionRequests, requestOf(vm)))!;
      const instance = await lab.untilRunning(vm, 'cluster2');
      const written = await lab.untilWriting(vm, 'cluster2');
      const drill = await cleanedUp(await startDrill('grouped'));
      expect(drill.status).toMatchObject({
        phase: 'Succeeded',
        targetCluster: 'cluster1',
        virtualMachines: [{ state: 'Passed', consistency: 'GroupSnapshot' }],
      });
      expect(drill.status?.virtualMachines?.[0].frozenAt).toBeUndefined();
      const sandbox = drill.status!.sandboxes![0].namespace;
      expect(await lab.cluster1.get(namespaces, { name: sandbox })).toBeUndefined();

      const { origin } = await lab.auditVm(`${sandbox}/vm`);
      expect(origin).toMatchObject({ vm: 'grouped/vm', missingWrites: 0 });
      expect(origin?.lastWrite).toBeGreaterThanOrEqual(written.acknowledged);
      const audit = await lab.untilWriting(vm, 'cluster2');
      expect(audit).toMatchObject({ lost: 0, dualWriters: 0 });
      // DRBD takes about three seconds to give a peer up, so a stall by replication would be at least that long.
      expect(audit.longestStallMs).toBeLessThan(Math.max(written.longestStallMs + 1, 2000));
      expect((await lab.manager.get(protectionRequests, requestOf(vm)))?.status?.record).toEqual(before?.record);
      expect((await lab.untilRunning(vm, 'cluster2')).metadata.uid).toBe(instance.metadata.uid);
      expect(await rpoEventsOf('grouped')).toEqual([]);
    },
  );

  test.concurrent(
    'retries a probe until its timeout, fails with the cause, and says when disks were captured one by one',
    async () => {
      const drill = await runDrill(
        'plain',
        probing(
          { type: 'http', port: 8080 },
          { type: 'http', port: 8080, endpoint: '/status/503', timeout: '2s' },
          { type: 'tcp', port: 9999, timeout: '2s' },
        ),
      );
      expect(verdictOf(drill)).toMatchObject({
        status: 'False',
        reason: 'ProbeFailed',
        message: expect.stringContaining('plain/vm: http port 8080: answered 503, not 200'),
      });
      const [vm] = drill.status!.virtualMachines!;
      expect(vm.probes).toMatchObject([
        { state: 'Passed' },
        { state: 'Failed' },
        { state: 'Failed', message: expect.stringContaining('ECONNREFUSED') },
      ]);
      expect(vm.probes![2].attempts).toBeGreaterThan(1);
      expect(vm.probes![2].milliseconds).toBeGreaterThanOrEqual(2000);
      expect(vm.consistency).toBe('PerDisk');
      expect(drill.status?.warnings).toEqual([expect.stringContaining('plain/vm were captured one by one')]);
      expect((await cleanedUp(drill.metadata)).status?.virtualMachines).toEqual([vm]);
      const selection = {
        namespace: ZONE_NAMESPACE,
        fieldSelector: { 'involvedObject.name': drill.metadata.name, reason: 'ProbeFailed' },
      };
      expect(await lab.manager.list(events, selection)).toMatchObject([{ type: 'Warning' }]);
    },
  );

  test.concurrent(
    'restores TPM state, gives an excluded disk a blank one, and cleans up once its policy is changed',
    async () => {
      const drill = await runDrill('whole', { cleanupPolicy: 'Manual' });
      expect(verdictOf(drill)).toMatchObject({ status: 'True' });
      const { namespace } = drill.status!.sandboxes![0];
      const copy = await lab.cluster2.get(virtualMachineInstances, { namespace, name: 'vm' });
      expect(copy?.spec.volumes?.[1]).toEqual({ name: 'disk1', emptyDisk: { capacity: expect.anything() } });
      expect(
        await lab.cluster2.list(persistentVolumeClaims, { namespace, labelSelector: 'persistent-state-for=vm' }),
      ).toMatchObject([{ spec: { volumeMode: 'Filesystem' }, status: { phase: 'Bound' } }]);
      await lab.manager.patch(testFailovers, drill.metadata, { spec: { cleanupPolicy: 'Automatic' } });
      await cleanedUp(drill.metadata);
    },
  );

  test.concurrent('fails, naming the VM, when a copy does not come up in time', async () => {
    const drill = await drillInStep('Start', 'unbootable', {});
    await lab.manager.patch(protectionGroups, inZone('unbootable'), { spec: { tierTimeout: '2s' } });
    const message = expect.stringContaining('unbootable/vm');
    expect(verdictOf(await cleanedUp(drill))).toMatchObject({ reason: 'StartTimedOut', message });
  });

  test.concurrent('is refused for a secondary network with no test mapping', async () => {
    expect(verdictOf(await runDrill('unmapped'))).toMatchObject({
      reason: 'NoTestNetwork',
      message: expect.stringContaining('unmapped/vm on cluster2: network dmz has no test mapping'),
    });
  });

  test.concurrent.each(['Check', 'Snapshot', 'Restore', 'Start', 'Probe'])(
    'can be deleted in its %s step',
    async (step) => {
      const drill = await drillInStep(step, 'plain', { cleanupPolicy: 'Manual', ...ENDLESS });
      const { uid } = (await lab.manager.get(testFailovers, drill))!.metadata;
      await lab.manager.delete(testFailovers, drill);
      await lab.manager.untilGone(testFailovers, drill);
      expect(await madeBy(uid)).toEqual([]);
    },
  );

  // An API server does the same to a deletion that crosses the adding of the finalizer.
  test.concurrent('is cleaned up after a deletion that its finalizer did not hold', async () => {
    const drill = await drillInStep('Probe', 'plain', { cleanupPolicy: 'Manual', ...ENDLESS });
    const { uid } = (await lab.manager.patch(testFailovers, drill, { metadata: { finalizers: null } })).metadata;
    expect(await madeBy(uid)).toEqual(expect.arrayContaining(['Namespace', 'VolumeSnapshot']));
    await lab.manager.delete(testFailovers, drill);
    expect(await lab.manager.get(testFailovers, drill)).toBeUndefined();
    await waitFor('what it made to go', () => madeBy(uid), { until: (left) => left.length === 0 });
  });

  test.concurrent('is aborted by a failover that does not wait for it, and a kept sandbox makes room', async () => {
    const [kept, running] = await Promise.all([
      runDrill('moving', { cleanupPolicy: 'Manual' }),
      drillInStep('Probe', 'moving', ENDLESS),
    ]);
    const sandbox = { name: (await lab.manager.get(testFailovers, running))!.status!.sandboxes![0].namespace };
    await lab.cluster2.patch(namespaces, sandbox, { metadata: { finalizers: ['example.com/slow'] } });
    const failover = await lab.failover('moving', 'cluster2');
    await lab.manager.until(testFailovers, running, (latest) =>
      findCondition(latest, 'CleanedUp')?.message.includes(sandbox.name),
    );
    await lab.cluster2.untilGone(virtualMachines, { namespace: sandbox.name, name: 'vm' });
    await lab.cluster2.patch(namespaces, sandbox, { metadata: { finalizers: null } });
    expect(verdictOf(await ended(running))).toMatchObject({
      status: 'False',
      reason: 'AbortedByFailover',
      message: expect.stringContaining(failover.metadata.name),
    });
    const copy = { namespace: kept.status!.sandboxes![0].namespace, name: 'vm' };
    await lab.cluster2.until(virtualMachines, copy, ({ spec }) => spec.runStrategy === 'Halted');
    await lab.manager.delete(testFailovers, kept.metadata);

    const { stdout } = await report(`fr/${failover.metadata.name}`, '-o', 'json');
    expect(JSON.parse(stdout)).toMatchObject({
      phase: 'Completed',
      timeToRecoverMs: expect.any(Number),
      virtualMachines: [{ vm: 'moving/vm', state: 'Ready' }],
    });
    expect(await report('no-such-thing')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('oc get fr,tfo'),
    });
    await cleanedUp(running);
    expect(await rpoEventsOf('moving')).toEqual([]);
  });
});

describe('a drill, alone', () => {
  // The lab schedules its copies whatever they ask for, and they leave their node no memory for another drill.
  test('names the VM that would not fit, and goes on only with Warn or Skip', async () => {
    const [refused, warned, skipped] = await Promise.all(
      [undefined, 'Warn', 'Skip'].map((schedulingCheck) => runDrill('huge', { schedulingCheck })),
    );
    const misfit = expect.stringMatching(
      /huge\/vm would not fit: node cluster2-node\d.* of memory free, and the VM needs 1 TiB/,
    );
    expect(verdictOf(refused)).toMatchObject({ status: 'False', reason: 'WouldNotFit', message: misfit });
    expect(refused.status?.sandboxes).toBeUndefined();
    expect(warned.status).toMatchObject({ phase: 'Succeeded', warnings: [misfit] });
    expect(skipped.status?.phase).toBe('Succeeded');
    expect(skipped.status?.warnings).toBeUndefined();
    await Promise.all([warned, skipped].map(({ metadata }) => cleanedUp(metadata)));
  });

  test("is refused for a taint that the VM does not tolerate, once it is on more than the replica's node", async () => {
    const { status } = (await lab.manager.get(protectionRequests, requestOf(vmOf('plain'))))!;
    const node = { name: status!.sites!.find(({ cluster }) => cluster === 'cluster2')!.node! };
    const all = (await lab.cluster2.list(nodes)).map(({ metadata }) => metadata);
    const taint = (which: { name: string }[], taints: any) =>
      Promise.all(which.map(({ name }) => lab.cluster2.patch(nodes, { name }, { spec: { taints } })));
    const repair = [{ key: 'repair', effect: 'NoSchedule' }];
    await taint([node], repair);
    expect(verdictOf(await cleanedUp(await startDrill('plain')))).toMatchObject({ status: 'True' });
    await taint(all, repair);
    const drill = await runDrill('plain').finally(() => taint(all, null));
    expect(verdictOf(drill)?.message).toContain(
      `plain/vm would not fit: node ${node.name}, which holds its replica, has the taint repair`,
    );
  });

  test("is refused for a node selector that the replica's node no longer matches", async () => {
    const label = (value: string | null) =>
      Promise.all(
        [lab.cluster1, lab.cluster2].flatMap((site) =>
          [1, 2].map((index) =>
            site.patch(nodes, { name: `${site.name}-node${index}` }, { metadata: { labels: { gpu: value } } }),
          ),
        ),
      );
    await label('yes');
    await lab.protectedVm('picky', { instanceSpec: { nodeSelector: { gpu: 'yes' } } });
    await label(null);
    expect(verdictOf(await runDrill('picky'))?.message).toMatch(/picky\/vm.*node cluster2-node\d.*gpu/is);
  });

  test('goes on after the manager is killed', async () => {
    const drill = await drillInStep('Snapshot', 'shop', probing({ type: 'tcp', port: 5432, vmName: 'db' }));
    await lab.kill('manager');
    expect(verdictOf(await ended(drill))).toMatchObject({ status: 'True' });
    await lab.untilWriting(db, 'cluster1');
  });
});

describe('a flood of drills', () => {
  const step = story();
  const labelSelector = 'flood';
  const flood = async () => (await lab.manager.list(testFailovers, { labelSelector })).sort(bySeniority);
  const runningOf = (drills: any[]) => drills.filter(({ status }) => status?.phase === 'InProgress');
  const versionsOf = (drills: any[]) => drills.map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
  const untilSettled = (running: number) =>
    waitFor(`${running} to run, and the rest to be queued`, flood, {
      until: (all) =>
        runningOf(all).length === running && all.filter(isInFlight).length === running + all.filter(isQueued).length,
      intervalMs: 300,
    });
  const abort = ({ metadata }: any) =>
    lab.manager.patch(testFailovers, metadata, { spec: { abort: true } }).then(() => ended(metadata));
  const setTierTimeout = (tierTimeout: string) =>
    lab.manager.patch(protectionGroups, inZone('unbootable'), { spec: { tierTimeout } });
  let queued: any[], running: any[];

  step('is accepted, runs a few at a time, and lets a queued one be aborted or deleted', async () => {
    await inFlight(16, Array(200).keys(), () => {
      const drill = testFailoverFor('plain', ENDLESS);
      return lab.manager.create(testFailovers, { ...drill, metadata: { ...drill.metadata, labels: { flood: '' } } });
    });
    const all = await untilSettled(DRILLS_AT_ONCE_PER_GROUP);
    [running, queued] = [runningOf(all), all.filter(isQueued)];
    expect(queued).toHaveLength(200 - DRILLS_AT_ONCE_PER_GROUP);
    expect(verdictOf(queued[0])?.message).toContain('queued because group plain was at its limit');
    expect(verdictOf(await abort(queued.pop()))?.reason).toBe('Aborted');
    const { metadata } = queued.pop();
    await lab.manager.delete(testFailovers, metadata);
    expect(await lab.manager.get(testFailovers, metadata)).toBeUndefined();
  });

  step('waits for a failover, as does a point unless a failover needs it, and then goes on in order', async () => {
    await setTierTimeout('10m');
    const request = failoverRequestFor('unbootable', 'cluster2', { mode: 'unplanned' });
    await lab.manager.create(failoverRequests, request);
    await lab.manager.untilPhase(failoverRequests, request.metadata, 'InProgress');
    await abort(running[0]);
    const { metadata: point } = await startPoint(lab, 'whole');
    expect(findCondition(await lab.manager.until(recoveryPoints, point, isQueued), 'Ready')?.message).toContain(
      `FailoverRequest ${request.metadata.name} was in flight`,
    );
    // Only a point that has been taken has a cluster to be wrong about.
    const recovery = { recoveryPointRef: { name: point.name }, acceptDataLoss: true };
    expect((await lab.tryFailover('whole', 'cluster1', recovery)).status?.failure?.reason).toBe('PointOnOtherCluster');
    await lab.manager.delete(recoveryPoints, point);
    expect(versionsOf((await flood()).filter(isQueued))).toEqual(versionsOf(queued));

    await lab.manager.until(failoverRequests, request.metadata, ({ status }) => status?.step?.startsWith('Start'));
    await setTierTimeout('1s');
    const after = await untilSettled(DRILLS_AT_ONCE_PER_GROUP);
    expect(versionsOf(after.filter(isQueued))).toEqual(versionsOf(queued.slice(1)));
  });

  step("counts towards the zone's limit, and lets another group pass once there is room", async () => {
    const setLimit = (maxConcurrentDrills: number) =>
      lab.manager.patch(protectionZones, inZone(ZONE_NAME), { spec: { maxConcurrentDrills } });
    await setLimit(DRILLS_AT_ONCE_PER_GROUP);
    const other = await startDrill('huge');
    expect(verdictOf(await lab.manager.until(testFailovers, other, isQueued))?.message).toContain(
      'the zone was at its limit',
    );
    await setLimit(32);
    expect(verdictOf(await ended(other))?.reason).toBe('WouldNotFit');
    const newestFirst = (await flood()).reverse();
    await inFlight(16, newestFirst, ({ metadata }) => lab.manager.delete(testFailovers, metadata));
  });
});

test("old records stay until the zone has a history, which keeps each group's newest and all that are young", async () => {
  async function endedDaysAgo(kind: any, object: any, days: number) {
    const { metadata } = await lab.manager.create<any>(kind, { ...object, spec: { ...object.spec, abort: true } });
    await lab.manager.until<any>(kind, metadata, (latest) => !isInFlight(latest) && !latest.metadata.finalizers);
    const finishedAt = new Date(Date.now() - days * 24 * 3600_000).toISOString();
    await lab.manager.patch(kind, metadata, { status: { finishedAt } }, { subresource: 'status' });
    return { kind, metadata };
  }
  const move = (days: number) => endedDaysAgo(failoverRequests, failoverRequestFor('unmapped', 'cluster2'), days);
  const drill = (days: number) => endedDaysAgo(testFailovers, testFailoverFor('unmapped'), days);
  const records = [await drill(1), await drill(399), await drill(401), await move(500), await move(600)];
  const present = () =>
    Promise.all(records.map(async ({ kind, metadata }) => !!(await lab.manager.get(kind, metadata))));
  expect(await present()).not.toContain(false);

  await lab.manager.patch(protectionZones, inZone(ZONE_NAME), { spec: { history: { keepDays: 400, keepLast: 1 } } });

  const left = await waitFor('two to go', present, { until: (found) => found.filter(Boolean).length <= 3 });
  expect(left).toEqual([true, true, false, true, false]);
});

test('all these drills leave nothing on either site, even where a class retains, and no write is lost', async () => {
  for (const site of [lab.cluster1, lab.cluster2]) {
    const leftovers = async () => {
      const snapshots = [...(await site.list(volumeSnapshots)), ...(await site.list(volumeSnapshotContents))];
      const others = (
        await Promise.all([namespaces, persistentVolumes, persistentVolumeClaims].map((kind: any) => site.list(kind)))
      ).flat();
      return [...snapshots, ...others.filter((object) => /drill[-.]/.test(JSON.stringify(object)))].map(
        ({ kind, metadata }) => `${kind} ${metadata.name}`,
      );
    };
    await waitFor(`${site.name} to be clean`, leftovers, { until: (left) => left.length === 0 });
  }
  expect(await lab.audit()).toMatchObject({ lost: 0, dualWriters: 0 });
});
