// Each fault meets one VM at each step of a migration.
import { expect, test } from '@jest/globals';
import { drbdResources } from '@site-recovery/api';
import { keyOf, pods } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { LOCAL_STORAGE_CLASS, useLab, waitFor, type SiteName, type VmName } from '../harness/index.ts';
import { holdMigration, migrate, startMigration, untilCopyIsOn } from '../harness/migrations.ts';
import { cordon, fence } from '../harness/nodes.ts';
import { INTACT, verdictOn } from '../harness/protection.ts';
import { MIGRATIONS } from '../lab/kubevirt/objects.ts';

const lab = useLab();
const [SOURCE, TARGET] = ['cluster1-node1', 'cluster1-node2'];
const STEPS = ['starting', 'running', 'away', 'following'] as const;

type Fleet = Record<(typeof STEPS)[number], VmName>;

/** Leaves one VM with a new migration, one open on both nodes, one away from its copy, and one whose copy is to move. */
async function atEveryStep(namespace: string): Promise<Fleet> {
  const { cluster1: site } = lab;
  const vms = Object.fromEntries(STEPS.map((name) => [name, { namespace, name }])) as Fleet;
  const protect = async (vm: VmName) => {
    await lab.createVm(vm, { shared: true, storageClassName: vm === vms.away ? LOCAL_STORAGE_CLASS : undefined });
    await lab.protect(vm);
    await lab.untilWriting(vm, 'cluster1');
  };
  await cordon(site, TARGET);
  await Promise.all(Object.values(vms).map(protect));
  await cordon(site, TARGET, false);
  await lab.createGroup(namespace, Object.values(vms));
  await holdMigration(site, vms.running);
  await Promise.all([
    migrate(site, vms.away),
    startMigration(site, vms.running).then(({ metadata }) => site.untilPhase(MIGRATIONS, metadata, 'Running')),
  ]);
  await startMigration(site, vms.following);
  const placement = async () => (await site.get(drbdResources, vms.following))?.status?.placement;
  await waitFor('the copy to follow', placement, {
    until: ({ successor, node }) => successor ?? node === TARGET,
    intervalMs: 10,
  });
  await startMigration(site, vms.starting);
  return vms;
}

const forEach = (vms: Fleet, act: (vm: VmName) => Promise<unknown>) => Promise.all(Object.values(vms).map(act));

async function expectIntact(vms: Fleet, site: SiteName) {
  await forEach(vms, async (vm) => {
    await lab.untilWriting(vm, site);
    await lab.untilProtected(vm);
    await lab.cluster(site).until(drbdResources, vm, ({ status }) => status?.replica?.inSync);
    expect([vm.name, await verdictOn(lab, vm, site)]).toEqual([vm.name, INTACT]);
  });
}

/** One that meets a copy between nodes fails, and leaves the VMs where they were. */
const failOver = (group: string) =>
  waitFor('a planned failover to complete', () => lab.tryFailover(group, 'cluster2'), {
    until: ({ status }) => status?.phase === 'Completed',
  });

/** Only a failover shows that the replica has every write too. */
async function expectIntactOnBothSites(vms: Fleet) {
  await holdMigration(lab.cluster1, vms.running, false).catch(() => undefined);
  await expectIntact(vms, 'cluster1');
  await failOver(vms.away.namespace);
  await expectIntact(vms, 'cluster2');
  await halt(vms, 'cluster2');
}

const halt = (vms: Fleet, site: SiteName) =>
  forEach(vms, (vm) => lab.cluster(site).patch(virtualMachines, vm, { spec: { runStrategy: 'Halted' } }));

const runsOf = (vms: Fleet) =>
  forEach(vms, async (vm) => (await lab.cluster1.get(virtualMachineInstances, vm))?.metadata.uid);

const EXPORTS = '/sys/kernel/config/nvmet/subsystems';
const exportsOn = async (node: string) => (await lab.runOnNode(node, 'ls', ['-1', EXPORTS])).stdout.split('\n');

/** Leaves a new VM on TARGET, and its copy, which cannot follow, on SOURCE. */
async function awayFromItsCopy(vm: VmName) {
  await cordon(lab.cluster1, TARGET);
  await lab.protectedVm(vm.namespace, { shared: true, storageClassName: LOCAL_STORAGE_CLASS });
  await cordon(lab.cluster1, TARGET, false);
  await migrate(lab.cluster1, vm);
}

test('a cut link, a cancel, and a killed agent, workload and manager restart no VM', async () => {
  const vms = await atEveryStep('survivors');
  const runs = await runsOf(vms);
  await Promise.all([lab.cut('link'), lab.kill('agent'), lab.kill('workload'), lab.kill('manager')]);
  for (const { metadata } of await lab.cluster1.list(MIGRATIONS, { namespace: 'survivors' }))
    await lab.cluster1.delete(MIGRATIONS, metadata);
  await forEach(vms, (vm) => lab.cluster1.until(drbdResources, vm, ({ status }) => status?.replica?.mayBeAhead));
  await forEach(vms, (vm) => lab.untilWriting(vm, 'cluster1'));
  await lab.heal('link');
  await expectIntact(vms, 'cluster1');
  expect(await runsOf(vms)).toEqual(runs);
  await expectIntactOnBothSites(vms);
});

test.each([
  ['source', SOURCE],
  ['target', TARGET],
])('a %s node that dies and comes back loses no write', async (name, node) => {
  const vms = await atEveryStep(name);
  await lab.powerOff(node);
  await lab.powerOn(node);
  await expectIntactOnBothSites(vms);
});

test('a planned failover loses no write', async () => {
  const vms = await atEveryStep('planned');
  await failOver('planned');
  await expectIntact(vms, 'cluster2');
  await halt(vms, 'cluster2');
});

test('an unplanned failover, while the old site runs on, never gives two writers', async () => {
  const vms = await atEveryStep('unplanned');
  // A copy that is between nodes may have a grant, and then a failover rightly wants acceptDataLoss.
  await untilCopyIsOn(lab.cluster1, vms.following, TARGET);
  await forEach(vms, (vm) => lab.untilProtected(vm));
  await lab.cut('cluster1');
  await lab.failover('unplanned', 'cluster2', { mode: 'unplanned' });
  await forEach(vms, (vm) => lab.untilWriting(vm, 'cluster2'));
  await lab.heal('cluster1');
  await expectIntact(vms, 'cluster2');
  await forEach(vms, (vm) => lab.cluster1.until(drbdResources, vm, ({ status }) => !status?.visits));
  await halt(vms, 'cluster2');
});

test("a fenced node is shut out by the copy's node, with no help from its own agent", async () => {
  const vm = { namespace: 'fenced', name: 'vm' };
  await awayFromItsCopy(vm);
  const exported = async () => (await exportsOn(SOURCE)).join('\n');
  const [{ metadata }] = await lab.cluster1.list(pods, { ...vm, fieldSelector: { 'spec.nodeName': TARGET } });
  expect(await exported()).toContain(metadata.uid);

  await lab.stop('agent', { node: TARGET });
  await fence(lab.cluster1, TARGET);
  await lab.cluster1.until(virtualMachineInstances, vm, ({ status }) => status?.nodeName === SOURCE);
  await lab.untilWriting(vm, 'cluster1');
  expect(await exported()).not.toContain(metadata.uid);
  expect(await lab.auditVm(keyOf(vm))).toMatchObject(INTACT);

  await fence(lab.cluster1, TARGET, false);
  await lab.start('agent', { node: TARGET });
  await lab.untilReady('agent', { node: TARGET });
  await migrate(lab.cluster1, vm);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});

test('a VM starts again at home while the agent of the node that it had gone to stays silent', async () => {
  const { cluster1: site } = lab;
  const vm = { namespace: 'silent', name: 'vm' };
  await awayFromItsCopy(vm);
  await Promise.all([lab.stop('agent', { node: TARGET }), lab.stop('workload')]);
  await site.delete(virtualMachineInstances, vm);
  await site.until(virtualMachines, vm, ({ status }) => JSON.stringify(status).includes('site-recovery-new-runs'));

  await lab.start('workload');
  await site.until(virtualMachineInstances, vm, ({ status }) => status?.nodeName === SOURCE);
  await lab.untilWriting(vm, 'cluster1');
  await lab.start('agent', { node: TARGET });
  await site.until(drbdResources, vm, ({ status }) => !status?.visits);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});

test('a half-removed export goes from a node that has no copy, and the VM that visits there writes on', async () => {
  const vm = { namespace: 'leftover', name: 'vm' };
  await awayFromItsCopy(vm);
  const [{ metadata }] = await lab.cluster1.list(pods, { ...vm, fieldSelector: { 'spec.nodeName': TARGET } });
  const name = (await exportsOn(SOURCE)).find((each) => each.includes(metadata.uid));
  const run = (await lab.cluster1.get(virtualMachineInstances, vm))?.metadata.uid;

  // As when a freeze held up its removal, and the copy left the node before the next try.
  await lab.stop('agent', { node: TARGET });
  await lab.runOnNode(TARGET, 'mkdir', ['-p', `${EXPORTS}/${name}/namespaces/1`]);
  expect(await exportsOn(TARGET)).toContain(name);
  await lab.start('agent', { node: TARGET });

  await waitFor('the export to go', async () => !(await exportsOn(TARGET)).includes(name));
  await lab.untilWriting(vm, 'cluster1');
  expect((await lab.cluster1.get(virtualMachineInstances, vm))?.metadata.uid).toBe(run);
  expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
});
