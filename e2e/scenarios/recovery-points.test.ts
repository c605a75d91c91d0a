// Recovery points. The tests that leave the lab alone run side by side, and those that disturb it come last.
import { describe, expect, test } from '@jest/globals';
import {
  drbdResources,
  failoverRequests,
  findCondition,
  isInFlight,
  LABELS,
  MAX_POINTS_PER_GROUP,
  protectionGroups,
  protectionRequests,
  protectionZones,
  recoveryPoints,
  SYSTEM_NAMESPACE,
  testFailovers,
} from '@site-recovery/api';
import { configMaps, events, keyOf, persistentVolumeClaims, secrets } from '@site-recovery/kube';
import {
  originalOf,
  virtualMachineInstances,
  virtualMachines,
  volumeSnapshotContents,
  volumeSnapshots,
} from '@site-recovery/kubevirt';
import {
  failoverRequestFor,
  inFlight,
  inZone,
  LOCAL_STORAGE_CLASS,
  namespaceManifest,
  requestOf,
  scrape,
  story,
  testFailoverFor,
  useLab,
  vmWithDisks,
  waitFor,
  ZONE_NAME,
  ZONE_NAMESPACE,
  type SiteName,
  type VmName,
} from '../harness/index.ts';
import {
  around,
  checkRecovered,
  keptClaimsOn,
  lastWriteOf,
  pointsOf,
  recover,
  startPoint,
  takePoint,
  untilPoint,
} from '../harness/points.ts';
import { addDisk, takeDiskOut } from '../harness/disk-changes.ts';
import { limitTo, QUOTAS } from '../harness/quotas.ts';
import { addVolume } from '../harness/vm-edits.ts';
import { GROUP_SNAPSHOT_CLASS } from '../lab/storage/group-snapshotter.ts';

const lab = useLab({ drillApis: true });

const SITES = ['cluster1', 'cluster2'] as const;
const tsrctl = (...args: string[]) => lab.manager.tsrctl([...args, '-n', ZONE_NAMESPACE]);
const ready = (object: any) => findCondition(object, 'Ready');
const snapshotsIn = (namespace: string, site: SiteName = 'cluster2') =>
  lab.cluster(site).list(volumeSnapshots, { namespace });
const entriesOf = (point: string) =>
  lab.cluster2.list(secrets, { namespace: SYSTEM_NAMESPACE, labelSelector: { [LABELS.recoveryPoint]: point } });
const inSeconds = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();
const untilNone = (what: string, probe: () => Promise<unknown[]>) =>
  waitFor(what, probe, { until: ({ length }) => length === 0 });
const untilInSync = (vm: VmName, site: SiteName) =>
  lab.manager.until(
    protectionRequests,
    requestOf(vm),
    ({ status }) => status?.phase === 'Protected' && status.record?.active === site && !status.record.grant,
  );
const untilEvent = (vm: VmName, reason: string) =>
  waitFor(`the Event ${reason}`, async () => {
    const fieldSelector = { 'involvedObject.name': requestOf(vm).name, reason };
    return (await lab.manager.list(events, { namespace: ZONE_NAMESPACE, fieldSelector }))[0];
  });
async function writing(name: string, options?: any) {
  const vm = await lab.protectedVm(name, options);
  await lab.untilWriting(vm, 'cluster1');
  return vm;
}
async function writingWithFailingSnapshots(name: string) {
  const storageClass = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name },
    provisioner: 'storage.lab.invalid',
    parameters: { snapshotError: 'the pool is full' },
  };
  await Promise.all(SITES.map((site) => lab.cluster(site).applyAll(storageClass)));
  return writing(name, { storageClassName: name });
}
const setTimeoutSeconds = (resyncPointTimeoutSeconds: number | null) =>
  lab.manager.patch(protectionZones, inZone(ZONE_NAME), { spec: { replication: { resyncPointTimeoutSeconds } } });

describe('ransomware', () => {
  const step = story();
  const [db, web] = ['db', 'web'].map((name) => ({ namespace: 'shop', name }));
  const vms = [db, web];
  const password = { namespace: 'shop', name: 'password' };
  const settings = { namespace: 'shop', name: 'settings' };
  const stateOn = async (site: SiteName, namespace = 'shop') => ({
    password: atob((await lab.cluster(site).get(secrets, { ...password, namespace }))?.data?.value ?? ''),
    settings: (await lab.cluster(site).get(configMaps, { ...settings, namespace }))?.data?.value,
    memory: (await lab.cluster(site).get(virtualMachines, { ...db, namespace }))?.spec.template.spec.domain.memory
      ?.guest,
  });
  const untilState = (site: SiteName, state: object) =>
    waitFor(`${site} to have ${JSON.stringify(state)}`, () => stateOn(site), {
      until: (found) => JSON.stringify(found) === JSON.stringify(state),
    });
  const CLEAN = { password: 'clean', settings: 'clean', memory: '128Mi' };
  const DAMAGED = { password: 'damaged', settings: 'damaged', memory: '256Mi' };
  let point: any, windows: any, request: any, atTheEnd: any, webManifest: any;

  step('a point holds each VM of the group, with its time, site, size and consistency', async () => {
    const manifests: any[] = [
      ...vmWithDisks(db, { disks: 2, guestAgent: true, serve: 'tcp:5432' }),
      ...vmWithDisks(web, { volumeMode: 'Filesystem', storageClassName: LOCAL_STORAGE_CLASS }),
    ];
    const [dbVm, webVm] = manifests.filter(({ kind }) => kind === 'VirtualMachine');
    dbVm.spec.template.spec.domain.devices.tpm = { persistent: true };
    for (const vm of [dbVm, webVm]) addVolume(vm, { name: 'password', secret: { secretName: password.name } });
    addVolume(dbVm, { name: 'settings', configMap: { name: settings.name } });
    webManifest = webVm;
    await lab.cluster1.createAll(
      namespaceManifest('shop'),
      { apiVersion: 'v1', kind: 'Secret', metadata: password, stringData: { value: 'clean' } },
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: settings, data: { value: 'clean' } },
      manifests,
    );
    await Promise.all(vms.map((vm) => lab.untilRunning(vm, 'cluster1').then(() => lab.protect(vm))));
    await lab.createGroup('shop', [db, { ...web, bootOrder: 1 }]);
    await Promise.all(vms.map((vm) => lab.untilRunning(vm, 'cluster1').then(() => lab.untilWriting(vm, 'cluster1'))));

    [point, windows] = await around(lab, vms, () => takePoint(lab, 'shop'));

    expect(point.status).toMatchObject({
      phase: 'Ready',
      trigger: 'Manual',
      cluster: 'cluster2',
      consistency: 'Crash',
      virtualMachines: [
        { ...db, consistency: 'Application' },
        { ...web, consistency: 'Crash' },
      ],
    });
    expect(point.status.sizeBytes).toBeGreaterThan(40 * 2 ** 20);
    expect(Date.parse(point.status.takenAt)).toBeGreaterThanOrEqual(Date.parse(point.metadata.creationTimestamp));
    expect([(await snapshotsIn('shop')).length, (await snapshotsIn('shop', 'cluster1')).length]).toEqual([4, 0]);
    expect((await tsrctl('points', 'shop')).stdout).toMatch(
      new RegExp(`${point.metadata.name} +Ready .* cluster2 +Manual +2 .* Crash`),
    );
  });

  step('a drill boots the point as it was, whatever has happened since', async () => {
    await lab.cluster1.patch(secrets, password, { stringData: { value: 'damaged' } });
    await lab.cluster1.patch(configMaps, settings, { data: { value: 'damaged' } });
    await lab.cluster1.patch(virtualMachines, db, {
      spec: { template: { spec: { domain: { memory: { guest: '256Mi' } } } } },
    });
    await untilState('cluster2', DAMAGED);
    const afterPoint = new Date().toISOString();
    await takePoint(lab, 'shop');

    const { exitCode, stdout } = await tsrctl(
      'drill',
      'shop',
      '--at',
      afterPoint,
      '--probe',
      'tcp://db:5432',
      '--keep',
      '--name',
      'look',
      '-y',
    );

    expect([exitCode, stdout]).toEqual([0, expect.stringContaining(`RecoveryPoint ${point.metadata.name}`)]);
    const sandbox = (await lab.manager.get(testFailovers, inZone('look')))!.status!.sandboxes![0].namespace;
    expect(await stateOn('cluster2', sandbox)).toEqual(CLEAN);
    for (const { vm, from, to } of windows) {
      const { origin } = await lab.auditVm(`${sandbox}/${vm.name}`);
      expect([origin?.missingWrites, origin!.lastWrite >= from && origin!.lastWrite <= to]).toEqual([0, true]);
    }
    await lab.manager.delete(testFailovers, inZone('look'));
  });

  step('a recovery is refused without acceptDataLoss, for an unknown point, and on the wrong cluster', async () => {
    const create = (spec: object) => lab.manager.create(failoverRequests, failoverRequestFor('shop', 'cluster2', spec));
    const recoveryPointRef = { name: point.metadata.name };
    await expect(create({ recoveryPointRef })).rejects.toThrow('spec.acceptDataLoss: Required value');
    await expect(create({ recoveryPointRef: { name: 'none' }, acceptDataLoss: true })).rejects.toThrow(
      'there is no such RecoveryPoint',
    );
    const { status } = await lab.tryFailover('shop', 'cluster1', { recoveryPointRef, acceptDataLoss: true });
    expect(status?.failure).toEqual({
      reason: 'PointOnOtherCluster',
      message: expect.stringContaining('set targetCluster to cluster2'),
    });
    expect(
      await tsrctl('failover', 'shop', '--to', 'cluster1', '--at', point.metadata.name, '--accept-data-loss', '-y'),
    ).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('Use --to cluster2'),
    });
  });

  step('a recovery that has no room for its claims stops no VM, and leaves no claim', async () => {
    const before = await lab.cluster1.get(virtualMachineInstances, db);
    await limitTo(lab.cluster2, 'shop', 'persistentvolumeclaims', 1);
    const failed = await lab.tryFailover('shop', 'cluster2', {
      recoveryPointRef: { name: point.metadata.name },
      acceptDataLoss: true,
    });
    expect(findCondition(failed, 'Completed')).toMatchObject({
      reason: 'QuotaExceeded',
      message: expect.stringContaining('Nothing was changed'),
    });
    await lab.cluster2.delete(QUOTAS, { namespace: 'shop', name: 'quota' });
    await untilNone('the restored claims to go', () =>
      lab.cluster2.list(persistentVolumeClaims, { labelSelector: LABELS.restoredFor }),
    );
    expect((await lab.cluster1.get(virtualMachineInstances, db))?.metadata.uid).toBe(before?.metadata.uid);
  });

  step("the group starts from the point with exactly its writes, and both sites' disks are kept", async () => {
    request = await recover(lab, point, windows);

    expect(request.status.steps.map(({ name }: any) => name).join()).toBe(
      'Check,Restore,Stop,Stop,Recover,Start,Start',
    );
    expect(await stateOn('cluster2')).toEqual(CLEAN);
    await Promise.all(vms.map((vm) => untilInSync(vm, 'cluster2')));
    await untilState('cluster1', CLEAN);
    for (const site of SITES)
      expect(await keptClaimsOn(lab, site, 'shop')).toEqual(
        expect.arrayContaining(['db-disk0', 'db-disk1', 'web-disk0']),
      );
    const lastOn = async (site: SiteName, ...claims: string[]) =>
      Math.max(
        ...(await Promise.all(claims.map(async (claim) => (await lab.readClaim(site, `shop/${claim}`)).lastWrite))),
      );
    const ends = async (site: SiteName) => [
      await lastOn(site, 'db-disk0', 'db-disk1'),
      await lastOn(site, 'web-disk0'),
    ];
    const [onSource, onTarget] = await Promise.all(SITES.map(ends));
    expect(onTarget).toEqual(onSource);
    // The last write may have been to the TPM state.
    atTheEnd = vms.map((vm, index) => ({ vm, from: onSource[index], to: onSource[index] + 1 }));
    expect(atTheEnd[0].from).toBeGreaterThan(windows[0].to);
  });

  step('what a Secret held is kept too, and the manifest from before leaves the VM on its restored disk', async () => {
    const kept = await lab.cluster2.get(secrets, {
      ...password,
      name: `password-before-${request.metadata.uid.slice(0, 8)}`,
    });
    expect(atob(kept?.data?.value ?? '')).toBe('damaged');
    const disksOf = async () => {
      const vm = (await lab.cluster2.get(virtualMachines, web))!;
      return [vm.spec.template.spec.volumes, originalOf(vm)?.volumes];
    };
    const before = await disksOf();
    await lab.cluster2.patch(virtualMachines, web, { spec: webManifest.spec });
    expect(await disksOf()).toEqual(before);
  });

  step('another request undoes it, on the first site, although the manager is killed on the way', async () => {
    const before = await untilPoint(
      lab,
      'shop',
      ({ status }) =>
        status?.trigger === 'BeforeRecovery' && status.cluster === 'cluster1' && status.virtualMachines?.length === 2,
    );
    const killed = lab.manager
      .until(protectionRequests, requestOf(db), ({ status }) => status?.record?.epoch === 3)
      .then(() => lab.kill('manager'));
    await recover(lab, before, atTheEnd);
    await killed;
    expect(await stateOn('cluster1')).toEqual(DAMAGED);
    await Promise.all(vms.map((vm) => untilInSync(vm, 'cluster1')));
  });

  step('a point outlives failovers, and can be started where the group runs', async () => {
    await lab.failover('shop', 'cluster2');
    await Promise.all(vms.map((vm) => lab.untilWriting(vm, 'cluster2')));
    expect(await lab.audit()).toMatchObject({ lost: 0, dualWriters: 0 });
    const { status } = await recover(lab, point, windows);
    expect(status).toMatchObject({ sourceCluster: 'cluster2', targetCluster: 'cluster2' });
    expect(await stateOn('cluster2')).toEqual(CLEAN);
    await Promise.all(vms.map((vm) => untilInSync(vm, 'cluster2')));
  });

  step('unprotecting says that the points stay, and leaves the VM on its restored disks', async () => {
    const { stdout } = await tsrctl('unprotect', 'shop/db', 'shop/web', '-y');
    expect(stdout).toContain('These RecoveryPoints stay');
    await lab.untilWriting(web, 'cluster2');
    expect(
      (await lab.cluster2.get(virtualMachines, web))?.spec.template.spec.volumes?.[0].persistentVolumeClaim?.claimName,
    ).toMatch(/^web-disk0-restored-[0-9a-f]{8}$/);
    expect((await lab.auditVm(keyOf(web))).lost).toBe(0);
    expect((await lab.manager.get(recoveryPoints, point.metadata))?.status?.phase).toBe('Ready');
  });
});

describe('side by side', () => {
  test.concurrent(
    'a schedule takes points, and prunes all but the newest, the locked and the ones in use',
    async () => {
      await writing('scheduled');
      const manual = await takePoint(lab, 'scheduled');
      const setPolicy = (recoveryPoints: object | null) =>
        lab.manager.patch(protectionGroups, inZone('scheduled'), { spec: { recoveryPoints } });
      const isScheduled = ({ status }: any) => status.trigger === 'Schedule';
      await setPolicy({ every: '1h', keep: 2, lockFor: '1h' });
      const locked = await untilPoint(lab, 'scheduled', isScheduled);
      await setPolicy({ every: '1s', keep: 20, lockFor: null });
      const used = await untilPoint(lab, 'scheduled', (point) => isScheduled(point) && !point.spec.lockedUntil);
      const drill = testFailoverFor('scheduled', {
        recoveryPointRef: { name: used.metadata.name },
        cleanupPolicy: 'Manual',
      });
      await lab.manager.create(testFailovers, drill);
      const doomed = await untilPoint(lab, 'scheduled', (point) => point.status!.takenAt! > used.status!.takenAt!);
      await setPolicy({ keep: 2 });

      await lab.manager.untilGone(recoveryPoints, doomed.metadata);

      await setPolicy({ every: '1h' });
      const left = await waitFor('the rest to be pruned', () => pointsOf(lab, 'scheduled'), {
        until: (all) => all.length === 5 && !all.some(isInFlight),
      });
      expect(left.map(keyOf)).toEqual(expect.arrayContaining([manual, locked, used].map(keyOf)));
      await waitFor('their snapshots to go', () => snapshotsIn('scheduled'), { until: ({ length }) => length === 5 });
      const group = await lab.manager.get(protectionGroups, inZone('scheduled'));
      expect(findCondition(group, 'RecoveryPointsCurrent')).toMatchObject({ status: 'True' });
      const samples = (await scrape((await lab.processes('manager'))[0])).filter(
        ({ labels }) => labels.group === 'scheduled',
      );
      const valueOf = (name: string) =>
        samples.find((sample) => sample.name === `site_recovery_group_recovery_point_${name}_seconds`)?.value;
      expect([valueOf('interval'), valueOf('age')! < 600]).toEqual([3600, true]);
      await lab.manager.delete(testFailovers, drill.metadata);
      await lab.manager.untilGone(recoveryPoints, used.metadata);
    },
  );

  test.concurrent(
    'a lock can be raised and not lowered, and keeps the point, its snapshots and its Secret until it ends',
    async () => {
      await writing('locked');
      const { metadata } = await takePoint(lab, 'locked', { lockedUntil: inSeconds(3600) });
      const lockUntil = (lockedUntil: string | null) =>
        lab.manager.patch(recoveryPoints, metadata, { spec: { lockedUntil } });
      for (const lower of [inSeconds(60), null]) await expect(lockUntil(lower)).rejects.toThrow('can only be raised');
      await expect(lockUntil('2962-01-01T00:00:00Z')).rejects.toThrow('must be at most 3660 days away');
      const later = inSeconds(7200);
      await lockUntil(later);
      await lab.manager.until(recoveryPoints, metadata, (point) =>
        findCondition(point, 'Locked')?.message.includes(later),
      );
      await expect(lab.manager.delete(recoveryPoints, metadata)).rejects.toThrow(`cannot be deleted until ${later}`);
      const [[snapshot], [entry]] = await Promise.all([snapshotsIn('locked'), entriesOf(metadata.name)]);
      for (const [kind, object] of [
        [volumeSnapshots, snapshot],
        [secrets, entry],
      ] as any) {
        await expect(lab.cluster2.delete(kind, object.metadata)).rejects.toThrow(`locked until ${later}`);
        await expect(
          lab.cluster2.patch(kind, object.metadata, { metadata: { labels: { [LABELS.locked]: null } } }),
        ).rejects.toThrow('cannot be unlocked');
        const impersonate = { user: `system:serviceaccount:${SYSTEM_NAMESPACE}:site-recovery-manager` };
        await expect(lab.cluster2.delete(kind, object.metadata, { impersonate })).rejects.toThrow('locked until');
      }

      const brief = await takePoint(lab, 'locked', { lockedUntil: inSeconds(4) });
      await lab.manager.until(
        recoveryPoints,
        brief.metadata,
        (point) => findCondition(point, 'Locked')?.reason === 'Expired',
      );
      await lab.manager.delete(recoveryPoints, brief.metadata);
      await lab.manager.untilGone(recoveryPoints, brief.metadata);
      expect([(await snapshotsIn('locked')).length, await entriesOf(brief.metadata.name)]).toEqual([1, []]);
    },
  );

  test.concurrent('a full quota fails the point by name, and leaves replication alone', async () => {
    const vm = await writing('quota');
    await limitTo(lab.cluster2, 'quota', 'count/volumesnapshots.snapshot.storage.k8s.io');
    await lab.manager.patch(protectionGroups, inZone('quota'), { spec: { recoveryPoints: { every: '1h', keep: 1 } } });
    const group = await lab.manager.until(
      protectionGroups,
      inZone('quota'),
      (latest) => findCondition(latest, 'RecoveryPointsCurrent')?.status === 'False',
    );
    expect(findCondition(group, 'RecoveryPointsCurrent')).toMatchObject({
      reason: 'QuotaExceeded',
      message: expect.stringContaining('exceeded quota'),
    });
    expect(ready(group)?.status).toBe('True');
    expect(await entriesOf((await pointsOf(lab, 'quota'))[0].metadata.name)).toEqual([]);
    expect((await lab.manager.get(protectionRequests, requestOf(vm)))?.status?.record?.seq).toBeLessThanOrEqual(3);
  });

  test.concurrent('a class with no snapshots, and a snapshot that fails, are named', async () => {
    await Promise.all([writing('classless'), writingWithFailingSnapshots('broken')]);
    const annotations = { 'volume.kubernetes.io/storage-provisioner': 'other.lab.invalid' };
    await lab.cluster2.patch(
      persistentVolumeClaims,
      { namespace: 'classless', name: 'vm-disk0' },
      { metadata: { annotations } },
    );
    const failing = takePoint(lab, 'broken');
    const classless = await waitFor('the manager to see the other driver', () => takePoint(lab, 'classless'), {
      until: ({ status }) => status?.phase === 'Failed',
    });
    expect(ready(classless)).toMatchObject({
      reason: 'NoSnapshotClass',
      message: expect.stringContaining('other.lab.invalid'),
    });
    expect(ready(await failing)).toMatchObject({
      reason: 'SnapshotFailed',
      message: expect.stringContaining('the pool is full'),
    });
    await untilNone('the failed snapshot to go', () => snapshotsIn('broken'));
  });

  test.concurrent('disks that are not of one instant, and a snapshot that has been deleted, are told', async () => {
    await writing('skewed', { disks: 2 });
    const point = await takePoint(lab, 'skewed');
    expect([point.status?.consistency, ready(point)?.reason]).toEqual(['None', 'DisksNotAtOneInstant']);
    await lab.cluster2.delete(volumeSnapshots, (await snapshotsIn('skewed'))[0].metadata);
    expect(ready(await lab.manager.untilPhase(recoveryPoints, point.metadata, 'Failed'))?.reason).toBe('PartLost');
    const { status } = await lab.tryFailover('skewed', 'cluster2', {
      recoveryPointRef: { name: point.metadata.name },
      acceptDataLoss: true,
    });
    expect(status?.failure?.reason).toBe('MemberNotInPoint');
  });

  test.concurrent('a VM goes back to the disks that it had, without one that was added since', async () => {
    const vm = await writing('grown');
    const [point, windows] = await around(lab, [vm], () => takePoint(lab, 'grown'));
    await addDisk(lab, vm, 'extra');
    await lab.cluster2.until(virtualMachines, vm, ({ spec }) => spec.template.spec.volumes?.length === 2);
    await untilInSync(vm, 'cluster1');
    await lab.untilWriting(vm, 'cluster1');
    await recover(lab, point, windows, { mode: 'unplanned' });
    await untilInSync(vm, 'cluster2');
    expect((await lab.cluster1.get(drbdResources, vm))?.spec.volumes.map(({ disk }) => disk)).toEqual(['disk0']);
    expect(await keptClaimsOn(lab, 'cluster1', 'grown')).toEqual(['extra', 'vm-disk0']);
  });

  test.concurrent('a Secret that a VM outside the point uses is left as it is, with an Event', async () => {
    const [vm, outsider] = ['vm', 'outsider'].map((name) => ({ namespace: 'sharing', name }));
    const key = { namespace: 'sharing', name: 'key' };
    const withKey = (name: VmName) => {
      const manifests: any[] = vmWithDisks(name);
      addVolume(
        manifests.find(({ kind }) => kind === 'VirtualMachine'),
        { name: 'key', secret: { secretName: key.name } },
      );
      return manifests;
    };
    await lab.cluster1.createAll(
      namespaceManifest('sharing'),
      { apiVersion: 'v1', kind: 'Secret', metadata: key, stringData: { value: 'old' } },
      withKey(vm),
    );
    await lab.untilRunning(vm, 'cluster1').then(() => lab.protect(vm));
    await lab.createGroup('sharing', [vm]);
    await lab.untilWriting(vm, 'cluster1');
    const [point, windows] = await around(lab, [vm], () => takePoint(lab, 'sharing'));
    await lab.cluster2.createAll(withKey(outsider));
    await lab.cluster1.patch(secrets, key, { stringData: { value: 'new' } });
    await lab.cluster2.until(secrets, key, ({ data }) => data?.value === btoa('new'));

    await recover(lab, point, windows);

    expect((await untilEvent(vm, 'DependencyNotRestored')).message).toContain('sharing/outsider');
    expect((await lab.cluster2.get(secrets, key))?.data?.value).toBe(btoa('new'));
    await lab.cluster2.delete(virtualMachines, outsider);
  });

  test.concurrent('a group takes as many points as its limit, and no more', async () => {
    await writing('many');
    await inFlight(4, Array(MAX_POINTS_PER_GROUP).keys(), () => startPoint(lab, 'many'));
    await expect(startPoint(lab, 'many')).rejects.toThrow('has 128 RecoveryPoints, which is the most');
    const all = await waitFor('all to be taken', () => pointsOf(lab, 'many'), {
      until: (points) => !points.some(isInFlight),
      intervalMs: 1000,
    });
    expect(all.filter(({ status }) => status?.phase === 'Ready')).toHaveLength(MAX_POINTS_PER_GROUP);
    await lab.manager.kubectl([
      'delete',
      'recoverypoints',
      '-n',
      ZONE_NAMESPACE,
      '--wait=false',
      ...all.map(({ metadata }) => metadata.name),
    ]);
    await untilNone('their data to go', async () =>
      (await lab.cluster2.list(volumeSnapshotContents)).filter(
        ({ spec }) => spec.volumeSnapshotRef.namespace === 'many',
      ),
    );
  });
});

describe('one after another', () => {
  const step = story();
  const vm = { namespace: 'resynced', name: 'vm' };
  const replicaOn = (site: SiteName, check: (replica: any) => unknown) =>
    lab.cluster(site).until(drbdResources, vm, ({ status }) => status?.replica && check(status.replica));
  const isResyncPoint = ({ status }: any) => status.trigger === 'BeforeResync';
  const isHalfSynced = ({ volumes }: any) => volumes.some(({ disk }: any) => disk === 'Inconsistent');
  async function writesAlone(site: SiteName) {
    await lab.manager.until(protectionRequests, requestOf(vm), ({ status }) => status?.record?.grant);
    await lab
      .cluster(site)
      .until(drbdResources, vm, ({ status }) => status?.replica?.mayBeAhead && !status.replica.frozen);
    await lab.untilWriting(vm, site);
  }

  step('with group snapshots, the VMs of one namespace are of one instant, and no guest is frozen', async () => {
    await Promise.all(SITES.map((site) => lab.cluster(site).applyAll(GROUP_SNAPSHOT_CLASS)));
    const other = { ...vm, name: 'other' };
    await Promise.all(
      [lab.createVm(vm, { disks: 2 }), lab.createVm(other)].map(async (created) => lab.protect(await created)),
    );
    await lab.createGroup('resynced', [vm, other]);
    await Promise.all([vm, other].map((each) => lab.untilWriting(each, 'cluster1')));
    const { metadata, status } = await takePoint(lab, 'resynced');
    expect([status?.consistency, ...status!.virtualMachines!.map(({ consistency }) => consistency)]).toEqual([
      'Crash',
      'Crash',
      'Crash',
    ]);
    expect(
      new Set((await snapshotsIn('resynced')).map((snapshot) => snapshot.metadata.ownerReferences?.[0].name)).size,
    ).toBe(1);
    await lab.manager.delete(recoveryPoints, metadata);
    await untilNone('its snapshots to go', () => snapshotsIn('resynced'));
  });

  step(
    'a resync is preceded by a point, which goes when it has ended. One that can have none goes ahead, with an Event',
    async () => {
      await lab.cut('link');
      await untilPoint(lab, 'resynced', isResyncPoint);
      await lab.heal('link');
      await untilInSync(vm, 'cluster1');
      // As when the object is made just after its resync has ended.
      const late = { ...inZone('late'), labels: { [LABELS.pointTrigger]: 'BeforeResync' } };
      await lab.manager.create(recoveryPoints, { metadata: late, spec: { protectionGroupRef: inZone('resynced') } });
      await untilNone('the points to go', () => pointsOf(lab, 'resynced'));
      await untilNone('their snapshots to go', () => snapshotsIn('resynced'));
      for (const [namespace, cause] of [
        ['quota', 'exceeded quota'],
        ['classless', 'VolumeSnapshotClass'],
      ]) {
        expect((await untilEvent({ namespace, name: 'vm' }, 'ResyncWithoutPoint')).message).toContain(cause);
        await untilInSync({ namespace, name: 'vm' }, 'cluster1');
      }
      await setTimeoutSeconds(1);
      expect((await untilEvent({ namespace: 'broken', name: 'vm' }, 'ResyncWithoutPoint')).message).toContain(
        'the pool is full',
      );
      await untilInSync({ namespace: 'broken', name: 'vm' }, 'cluster1');
      await setTimeoutSeconds(null);
    },
  );

  step('a source that is lost during the resync of a site that was cut off is recovered from that point', async () => {
    const [, windows] = await around(lab, [vm], () => lab.cut('cluster2'));
    await writesAlone('cluster1');
    await lab.setSyncSpeed(0);
    await lab.heal('cluster2');
    const point = await untilPoint(
      lab,
      'resynced',
      (each) => isResyncPoint(each) && each.status?.virtualMachines?.[0].name === 'vm',
    );
    await replicaOn('cluster2', isHalfSynced);
    await lab.manager.patch(protectionGroups, inZone('resynced'), { spec: { virtualMachines: [vm] } });
    await lab.powerOff('cluster1');
    const lastWrite = await lastWriteOf(lab, vm);
    await lab.setSyncSpeed();

    const refused = await lab.tryFailover('resynced', 'cluster2', { mode: 'unplanned' });
    expect(refused.status?.failure?.message).toMatch(
      new RegExp(`To recover from RecoveryPoint ${point.metadata.name}, taken .* set acceptDataLoss`),
    );
    await lab.expectRecovery(keyOf(vm));
    const { status } = await lab.failover('resynced', 'cluster2', { mode: 'unplanned', acceptDataLoss: true });

    await checkRecovered(lab, 'cluster2', windows);
    expect(status?.virtualMachines?.[0].recoveryPoint).toBe(point.metadata.name);
    await lab.powerOn('cluster1');
    await untilInSync(vm, 'cluster2');
    const kept = await Promise.all(
      (await keptClaimsOn(lab, 'cluster1', 'resynced')).map((claim) => lab.readClaim('cluster1', `resynced/${claim}`)),
    );
    expect(Math.max(...kept.map((claim) => claim.lastWrite))).toBeGreaterThanOrEqual(lastWrite);
    expect((await lab.manager.get(recoveryPoints, point.metadata))?.status?.phase).toBe('Ready');
    for (const name of await keptClaimsOn(lab, 'cluster2', 'resynced'))
      await lab.cluster2.delete(persistentVolumeClaims, { ...vm, name });
    await lab.manager.untilGone(recoveryPoints, point.metadata);
  });

  step('points outlive their group, and a manager that has lost them lists them again with their locks', async () => {
    await lab.manager.delete(protectionGroups, inZone('locked'));
    const [point] = await pointsOf(lab, 'locked');
    await lab.stop('manager');
    await lab.manager.patch(recoveryPoints, point.metadata, { metadata: { finalizers: null } });
    await lab.manager.delete(recoveryPoints, point.metadata, {
      impersonate: { user: 'system:kube-controller-manager', groups: ['system:masters'] },
    });
    await lab.start('manager');

    const again = await untilPoint(lab, 'locked', () => true);

    expect(again.metadata.uid).not.toBe(point.metadata.uid);
    expect([again.metadata.name, again.spec, { ...again.status, conditions: [] }]).toEqual([
      point.metadata.name,
      point.spec,
      { ...point.status, conditions: [] },
    ]);
    await lab.createGroup('again', [{ namespace: 'locked', name: 'vm' }], { sourceCluster: 'cluster1' });
    const { metadata } = await lab.manager.create(
      testFailovers,
      testFailoverFor('again', { recoveryPointRef: { name: again.metadata.name } }),
    );
    await lab.manager.untilPhase(testFailovers, metadata, 'Succeeded');
  });
});

test('the point before a resync stays for a failed disk that is taken out half synced, and goes with that claim', async () => {
  const vm = await writing('halved', { disks: 2 });
  const halfSynced = { ...vm, name: 'vm-disk1' };
  await lab.cut('link');
  const { metadata } = await untilPoint(lab, 'halved', () => true);
  await lab.untilWriting(vm, 'cluster1');
  await lab.setSyncSpeed(0);
  await lab.heal('link');
  await lab.cluster2.until(drbdResources, vm, ({ status }) => status?.replica?.volumes[1]?.disk === 'Inconsistent');
  await takeDiskOut(lab, vm, 1);
  // With no good copy of that disk, the guest dies, and starts again without it.
  await lab.failClaim('cluster1', keyOf(halfSynced));
  await lab.cluster2.until(persistentVolumeClaims, halfSynced, (claim) => claim.metadata.labels?.[LABELS.keptReplica]);
  await lab.setSyncSpeed();
  await untilInSync(vm, 'cluster1');
  await lab.cluster2.until(drbdResources, vm, ({ status }) => !status?.replica?.resyncPoint);
  await lab.untilWriting(vm, 'cluster1');

  expect((await takePoint(lab, 'halved')).status?.phase).toBe('Ready');
  expect(await lab.manager.get(recoveryPoints, metadata)).toMatchObject({ status: { phase: 'Ready' } });

  await lab.cluster2.delete(persistentVolumeClaims, halfSynced);
  await lab.manager.untilGone(recoveryPoints, metadata);
});

test('the point before a resync, finished or not, stays with a kept replica whatever its labels, and goes with its last claim', async () => {
  await setTimeoutSeconds(3600);
  const [vm, unready] = await Promise.all([writing('orphaned', { disks: 2 }), writingWithFailingSnapshots('unready')]);
  await lab.cut('link');
  const { metadata } = await untilPoint(lab, 'orphaned', () => true);
  const unfinished = await waitFor('a snapshot that is not ready', async () => (await snapshotsIn('unready'))[0]);
  await lab.powerOff('cluster1');
  await lab.manager.jsonPatch(protectionZones, inZone(ZONE_NAME), [
    { op: 'add', path: '/spec/clusters/0/abandoned', value: true },
  ]);
  for (const each of [unready, vm]) {
    await lab.unprotect(each);
    await lab.cluster2.delete(virtualMachines, each);
  }
  const [first, second] = ['vm-disk0', 'vm-disk1'].map((name) => ({ ...vm, name }));

  await lab.cluster2.delete(persistentVolumeClaims, first);
  await lab.cluster2.patch(persistentVolumeClaims, second, { metadata: { labels: { [LABELS.keptReplica]: null } } });
  await lab.manager.until(
    protectionZones,
    inZone(ZONE_NAME),
    ({ status }) => !status?.keptClaims?.some(({ namespace }) => namespace === vm.namespace),
  );
  await lab.cluster2.untilGone(persistentVolumeClaims, first);
  await lab.cluster2.patch(persistentVolumeClaims, second, { metadata: { labels: { [LABELS.keptReplica]: 'true' } } });
  await lab.manager.until(protectionZones, inZone(ZONE_NAME), ({ status }) =>
    status?.keptClaims?.some((claim) => keyOf(claim) === keyOf(second)),
  );
  expect((await lab.manager.get(recoveryPoints, metadata))?.metadata).not.toHaveProperty('deletionTimestamp');
  expect(await snapshotsIn('orphaned')).toHaveLength(2);

  await lab.cluster2.delete(persistentVolumeClaims, second);
  await lab.manager.untilGone(recoveryPoints, metadata);
  await untilNone('its snapshots to go', () => snapshotsIn('orphaned'));

  expect((await snapshotsIn('unready')).map((snapshot) => snapshot.metadata.uid)).toEqual([unfinished.metadata.uid]);
  await lab.cluster2.delete(persistentVolumeClaims, { ...unready, name: 'vm-disk0' });
  await untilNone('the unfinished snapshot to go', () => snapshotsIn('unready'));
});
