// `npm run test:upgrade`: from each released commit to the working tree, under VMs in every lasting state.
import {
  drbdResources,
  failoverRequests,
  findCondition,
  isInFlight,
  protectionRequests,
  testFailovers,
} from '@site-recovery/api';
import { keyOf, namespaces, persistentVolumeClaims } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { addDisk, removeDisk } from '../harness/disk-changes.ts';
import {
  failoverRequestFor,
  protectionRequestFor,
  requestOf,
  story,
  testFailoverFor,
  unrest,
  useLab,
  vmWithDisks,
  waitFor,
  type SiteName,
} from '../harness/index.ts';
import { migrate, untilCopyIsOn } from '../harness/migrations.ts';
import { INTACT, untilNoTrace, untilReason, verdictOn } from '../harness/protection.ts';
import { releaseOfImage } from '../lab/release.ts';
import { RELEASES } from './releases.ts';

const named = (namespace: string) => ({ namespace, name: 'vm' });
const [steady, moved, diverged, syncing, roaming] = ['steady', 'moved', 'diverged', 'syncing', 'roaming'].map(named);
const [restarted, failedOver] = ['restarted', 'failed-over'].map(named);
const HOMES = new Map<typeof steady, SiteName>([
  [steady, 'cluster1'],
  [moved, 'cluster2'],
  [diverged, 'cluster2'],
  [syncing, 'cluster1'],
]);

const MIGRATES = { shared: true, instanceSpec: { evictionStrategy: 'LiveMigrate' } };

describe.each(RELEASES)('from %s', (release) => {
  const lab = useLab({ release });
  const step = story();
  let [drill, before]: any[] = [];

  const untilAtRest = (vm) => lab.manager.until(protectionRequests, requestOf(vm), (request) => !unrest(request));
  const ended = ({ metadata }) => lab.manager.until(testFailovers, metadata, (latest) => !isInFlight(latest));
  const runDrill = async (group, spec?) => ended(await lab.manager.create(testFailovers, testFailoverFor(group, spec)));

  /** What no upgrade may change, once every VM has been seen to write. */
  async function lasting() {
    const vms = [...HOMES].map(async ([vm, site]) => ({
      ...(await verdictOn(lab, vm, site)),
      uid: (await lab.cluster(site).get(virtualMachineInstances, vm)).metadata.uid,
    }));
    const sandboxed = await lab.cluster2.get(virtualMachineInstances, named(drill.status.sandboxes[0].namespace));
    const keptData = await lab.readClaim('cluster1', 'diverged/vm-disk0');
    return { vms: await Promise.all(vms), sandboxed: sandboxed.metadata.uid, keptData };
  }

  async function oldProgramsOn(cluster) {
    const pods = await lab.cluster(cluster).kubectl(['get', 'pods', '-A', '-o', 'json']);
    const old = JSON.parse(pods.stdout).items.filter(({ spec }) => releaseOfImage(spec.containers[0].image));
    const components = old.map(({ metadata }) => metadata.labels['app.kubernetes.io/component']);
    return [...new Set(components)].filter((component) => component && component !== 'holder').sort();
  }

  async function protectWithTpm(vm) {
    const objects: any[] = vmWithDisks(vm, MIGRATES);
    objects.at(-1).spec.template.spec.domain.devices.tpm = { persistent: true };
    await lab.cluster1.createAll(objects);
    await lab.untilRunning(vm, 'cluster1');
    await lab.protect(vm);
  }

  async function roam(mode: 'planned' | 'unplanned') {
    const { status } = await untilAtRest(roaming);
    const target = status.record.active === 'cluster1' ? 'cluster2' : 'cluster1';
    const probe = failoverRequestFor('roaming', target, { mode });
    await waitFor('the webhooks', () => lab.manager.create(failoverRequests, probe, { dryRun: true }));
    await lab.failover('roaming', target, { mode });
    expect(await verdictOn(lab, roaming, target)).toEqual(INTACT);
  }

  step(
    'the release runs VMs that write: one failed over, one Diverged, one in its first sync, and a kept drill',
    async () => {
      expect(await oldProgramsOn('manager')).toEqual(['manager-control-plane', 'operator']);
      await Promise.all([
        lab.protectedVm('steady', { disks: 2 }),
        lab.protectedVm('moved', { volumeMode: 'Filesystem' }),
        ...['diverged', 'roaming'].map((name) => lab.protectedVm(name)),
        protectWithTpm(restarted),
        lab.protectedVm(failedOver.namespace, MIGRATES),
      ]);
      await lab.failover('moved', 'cluster2');
      await untilAtRest(moved);

      await lab.cut('link');
      await lab.cluster1.until(drbdResources, diverged, ({ status }) => status.replica.mayBeAhead);
      await lab.untilWriting(diverged, 'cluster1');
      await lab.failover('diverged', 'cluster2', { mode: 'unplanned', acceptDataLoss: true });
      await lab.heal('link');
      await untilReason(lab, diverged, 'Diverged');
      await lab.cluster1.untilGone(virtualMachineInstances, diverged);
      await Promise.all([steady, moved, roaming].map(untilAtRest));

      drill = await runDrill('steady', { cleanupPolicy: 'Manual' });
      expect(findCondition(drill, 'Succeeded').status).toBe('True');

      await lab.setSyncSpeed(0);
      await lab.manager.create(protectionRequests, protectionRequestFor(await lab.createVm(syncing)));
      await lab.manager.until(protectionRequests, requestOf(syncing), ({ status }) => status?.sync?.percent < 100);
      before = await lasting();
      expect(before.vms).toMatchObject([INTACT, INTACT, { lost: expect.any(Number) }, INTACT]);
    },
  );

  step("a new manager fails a VM over with the release's programs on both sites", async () => {
    await lab.upgradeOperator();
    expect(await oldProgramsOn('cluster1')).toEqual(['agent', 'workload-control-plane']);
    await roam('planned');
    expect(await lasting()).toEqual(before);
  });

  step('and back, with new programs on one site only', async () => {
    await lab.upgradeSite('cluster1');
    expect(await oldProgramsOn('cluster2')).toEqual(['agent', 'workload-control-plane']);
    await roam('planned');
    expect(await lasting()).toEqual(before);
  });

  step('once all have rolled, no VM has restarted, no write is lost, and the diverged data is as it was', async () => {
    await lab.upgrade();
    expect((await Promise.all(['manager', 'cluster1', 'cluster2'].map(oldProgramsOn))).flat()).toEqual([]);
    await untilReason(lab, diverged, 'Diverged');
    expect(await lasting()).toEqual(before);
  });

  step('the first sync ends, the divergence is resolved, and the kept drill is cleaned up', async () => {
    await lab.setSyncSpeed();
    const resolveDivergence = { discardCluster: 'cluster1', epoch: 2 };
    await lab.manager.patch(protectionRequests, requestOf(diverged), { spec: { resolveDivergence } });
    await Promise.all([...HOMES.keys()].map(untilAtRest));
    expect((await lasting()).vms).toEqual(before.vms);
    await lab.manager.delete(testFailovers, drill.metadata);
    await lab.cluster2.untilGone(namespaces, { name: drill.status.sandboxes[0].namespace });
  });

  step('a VM can migrate after its next restart or failover, and status says so until then', async () => {
    async function moveToNewPath(vm, site: SiteName, cause: () => Promise<unknown>) {
      await lab.cluster2.until(drbdResources, vm, ({ status }) => status.mobility === 'Migratable');
      await untilReason(lab, vm, 'RestartPending', 'LiveMigratable');
      await untilAtRest(vm);
      await cause();
      await untilReason(lab, vm, 'LiveMigratable', 'LiveMigratable');
      await lab.untilWriting(vm, site);
      expect((await lab.untilRunning(vm, site)).spec.evictionStrategy).toBe('LiveMigrate');
      await untilCopyIsOn(lab.cluster(site), vm, await migrate(lab.cluster(site), vm));
      expect(await verdictOn(lab, vm, site)).toEqual(INTACT);
    }
    await Promise.all([
      moveToNewPath(restarted, 'cluster1', () => lab.crashVm('cluster1', keyOf(restarted))),
      moveToNewPath(failedOver, 'cluster2', () => lab.failover(failedOver.namespace, 'cluster2')),
    ]);
  });

  step('drills, both kinds of failover, disk changes and protecting all work', async () => {
    const changeDisks = async () => {
      await addDisk(lab, steady, 'extra');
      await lab.cluster2.until(drbdResources, steady, ({ status }) => status.replica.volumes[2]?.disk === 'UpToDate');
      await untilAtRest(steady);
      await removeDisk(lab, steady, 1);
      await lab.cluster2.untilGone(persistentVolumeClaims, { ...steady, name: 'vm-disk1' });
    };
    const [{ status }] = await Promise.all([
      runDrill('diverged'),
      lab.failover('moved', 'cluster1'),
      roam('unplanned'),
      changeDisks(),
      lab.protectedVm('new'),
    ]);
    expect(findCondition({ status }, 'Succeeded').status).toBe('True');
  });

  step('unprotecting leaves each VM with its writes on its own disks, and deletes the replica', async () => {
    await Promise.all(
      [steady, moved, syncing].map(async (vm) => {
        await untilAtRest(vm);
        await lab.unprotect(vm);
        await untilNoTrace(lab, vm);
        expect({ vm: keyOf(vm), ...(await verdictOn(lab, vm, 'cluster1')) }).toMatchObject(INTACT);
        const { spec } = await lab.cluster1.get(virtualMachines, vm);
        expect(spec.template.spec.volumes[0]).toEqual({
          name: 'disk0',
          persistentVolumeClaim: { claimName: 'vm-disk0' },
        });
        await lab.cluster2.untilGone(persistentVolumeClaims, { ...vm, name: 'vm-disk0' });
      }),
    );
  });
});
