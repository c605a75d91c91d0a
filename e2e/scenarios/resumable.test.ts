// VMs are protected, failed over and unprotected. The first time that one is seen past a step, every program is killed.
import {
  drbdResources,
  failoverRequests,
  findCondition,
  LABELS,
  protectionGroups,
  protectionRequests,
  protectionZones,
  type DrbdResource,
  type ProtectionRequest,
} from '@site-recovery/api';
import {
  Cache,
  ignoreAlreadyExists,
  persistentVolumeClaims,
  persistentVolumes,
  pods,
  type Resource,
} from '@site-recovery/kube';
import {
  frontendDisksOf,
  holdOf,
  virtualMachineInstances,
  virtualMachines,
  type VirtualMachine,
} from '@site-recovery/kubevirt';
import {
  failoverRequestFor,
  inZone,
  protectionGroupFor,
  protectionRequestFor,
  requestOf,
  useLab,
  waitFor,
  ZONE_NAME,
  type Cluster,
  type VmName,
} from '../harness/index.ts';
import { PROGRAMS } from '../lab/controls.ts';

const lab = useLab();

const LANES = 3;
const MOST_JOURNEYS = 12;

interface Side {
  vm?: VirtualMachine;
  runs: boolean;
  resource?: DrbdResource;
}

interface Sight {
  request?: ProtectionRequest;
  from: Side;
  to: Side;
}

const isHeld = ({ vm }: Side) => vm !== undefined && holdOf(vm) !== undefined;
const isOnDrbd = ({ vm }: Side) => vm !== undefined && frontendDisksOf(vm).length > 0;
const roleOf = ({ resource }: Side) => resource?.status?.replica?.role;
const phaseIs = (phase: string) => (sight: Sight) => sight.request?.status?.phase === phase;

/** Each holds from the end of a step until a later one ends. */
const STEPS: Record<string, Record<string, (sight: Sight) => unknown>> = {
  protection: {
    validating: phaseIs('Validating'),
    'source copy created': ({ from }) => from.resource && !from.resource.status?.placement,
    'source copy placed': ({ from, to }) => from.resource?.status?.placement && !to.resource,
    'replica created': ({ to }) => to.resource && !to.resource.status?.placement,
    'VM held': ({ from }) => isHeld(from) && !isOnDrbd(from),
    'VM on its frontends': ({ from }) => isHeld(from) && isOnDrbd(from) && roleOf(from) !== 'Primary',
    'source promoted': ({ from }) => isHeld(from) && roleOf(from) === 'Primary',
    syncing: phaseIs('Syncing'),
    'ready to activate': phaseIs('ReadyToActivate'),
    'standby created': (sight) => sight.to.vm && phaseIs('Activating')(sight),
  },
  failover: {
    'VM told to stop': ({ from }) => isHeld(from) && from.runs,
    'handover begun': ({ request, from }) => request?.status?.record?.handover && roleOf(from) === 'Primary',
    'source demoted': ({ request, from }) => request?.status?.record?.handover && roleOf(from) === 'Secondary',
    'record moved': ({ request, to }) => request?.status?.record?.active === 'cluster2' && roleOf(to) !== 'Primary',
    'target promoted': ({ to }) => isHeld(to) && roleOf(to) === 'Primary',
    'VM let go': ({ to }) => to.vm && !isHeld(to) && !to.runs,
  },
  unprotection: {
    'VM held': ({ to }) => isHeld(to) && to.resource && !to.resource.metadata.deletionTimestamp,
    'active copy deleted': ({ to }) => to.resource?.metadata.deletionTimestamp,
    'active copy gone': ({ to }) => !to.resource && isOnDrbd(to),
    'VM on its plain disks': ({ request, to }) => request && !isOnDrbd(to),
    'replica deleted': ({ from }) => from.resource?.metadata.deletionTimestamp,
  },
};

class Killer {
  readonly spared = new Set(
    Object.entries(STEPS).flatMap(([stage, steps]) => Object.keys(steps).map((step) => `${stage}: ${step}`)),
  );
  readonly stages = new Map<VmName, string>();
  readonly stopWatching = new AbortController();
  killed = Promise.resolve();
  private readonly requests = this.watch(lab.manager, protectionRequests);
  private readonly sites = [lab.cluster1, lab.cluster2].map((site) => ({
    vms: this.watch(site, virtualMachines),
    instances: this.watch(site, virtualMachineInstances),
    resources: this.watch(site, drbdResources),
  }));
  private isKilling = false;

  private watch<T>(cluster: Cluster, resource: Resource<T>) {
    const cache = new Cache(cluster, resource);
    cache.onChange(() => this.look());
    void cache.run(this.stopWatching.signal);
    return cache;
  }

  /** Strikes off the steps at which a VM stands now, and says whether there were any. */
  private strikeOff(): boolean {
    const before = this.spared.size;
    for (const [vm, stage] of this.stages) {
      const [from, to] = this.sites.map(({ vms, instances, resources }) => ({
        vm: vms.get(vm),
        runs: instances.get(vm) !== undefined,
        resource: resources.get(vm),
      }));
      const sight = { request: this.requests.get(requestOf(vm)), from: from!, to: to! };
      for (const [step, holds] of Object.entries(STEPS[stage]!))
        if (holds(sight)) this.spared.delete(`${stage}: ${step}`);
    }
    return this.spared.size < before;
  }

  /** A step that goes by while a kill is on its way stays on the list, for a later VM. */
  private look(): void {
    if (this.isKilling || !this.strikeOff()) return;
    this.isKilling = true;
    this.killed = Promise.all(PROGRAMS.map((program) => lab.kill(program))).then(() => {
      this.strikeOff();
      this.isKilling = false;
    });
  }
}

/** The webhooks are down for much of the time. */
const admitted = (write: () => Promise<unknown>) =>
  waitFor('admission', () =>
    write()
      .catch(ignoreAlreadyExists)
      .then(() => true),
  );

async function journey(killer: Killer, name: string): Promise<VmName> {
  const vm = await lab.createVm({ namespace: name, name: 'vm' }, { disks: 2 });
  const original = await lab.cluster1.get(virtualMachines, vm);

  killer.stages.set(vm, 'protection');
  await admitted(() => lab.manager.create(protectionRequests, protectionRequestFor(vm)));
  await lab.untilProtected(vm);
  await lab.untilWriting(vm, 'cluster1');
  await admitted(() => lab.manager.create(protectionGroups, protectionGroupFor(name, [vm])));

  killer.stages.set(vm, 'failover');
  const request = failoverRequestFor(name, 'cluster2');
  await admitted(() => lab.manager.create(failoverRequests, request));
  const ended = await lab.manager.until(failoverRequests, request.metadata, ({ status }) => status?.finishedAt);
  expect([ended.status?.phase, ended.status?.failure]).toEqual(['Completed', undefined]);
  await lab.untilWriting(vm, 'cluster2');

  killer.stages.set(vm, 'unprotection');
  await admitted(() => lab.manager.delete(protectionRequests, requestOf(vm)));
  await lab.manager.untilGone(protectionRequests, requestOf(vm));
  killer.stages.delete(vm);
  await lab.untilWriting(vm, 'cluster2');
  expect((await lab.cluster2.get(virtualMachines, vm))?.spec).toMatchObject(
    original!.spec as object as Record<string, unknown>,
  );
  expect(await lab.cluster1.get(virtualMachineInstances, vm)).toBeUndefined();
  return vm;
}

test('killing every program after each step of protection, failover and unprotection still ends in the right state', async () => {
  const killer = new Killer();
  let journeys = 0;
  const lane = async () => {
    while (killer.spared.size > 0 && journeys < MOST_JOURNEYS) await journey(killer, `journey-${journeys++}`);
  };
  await Promise.all(Array.from({ length: LANES }, lane)).finally(() => killer.stopWatching.abort());
  await killer.killed;
  expect([...killer.spared]).toEqual([]);

  expect(await lab.audit()).toMatchObject({ lost: 0, dualWriters: 0 });
  for (const site of [lab.cluster1, lab.cluster2]) {
    const leftovers = async () => {
      const kinds: Resource<unknown>[] = [
        drbdResources,
        virtualMachines,
        pods,
        persistentVolumeClaims,
        persistentVolumes,
      ];
      const lists = await Promise.all(kinds.map((kind) => site.list(kind, { labelSelector: LABELS.protected })));
      return lists.flat().map(({ kind, metadata }) => `${kind} ${metadata.namespace}/${metadata.name}`);
    };
    await waitFor(`nothing of ours to be left on ${site.name}`, leftovers, { until: (left) => left.length === 0 });
  }
}, 900_000);

/** Leaves the manager cluster as a new one would be: without the zone and its objects, and nothing cleaned up. */
async function loseTheManagerCluster(): Promise<void> {
  await Promise.all([lab.stop('operator'), lab.stop('manager')]);
  // The webhooks are down, and let only clean-up past.
  const impersonate = { user: 'system:serviceaccount:kube-system:generic-garbage-collector' };
  for (const kind of [failoverRequests, protectionGroups, protectionRequests, protectionZones] as Resource<unknown>[]) {
    for (const { metadata } of await lab.manager.list(kind)) {
      await lab.manager.patch(kind, metadata, { metadata: { finalizers: null } });
      await lab.manager.delete(kind, metadata, { impersonate });
    }
  }
  await Promise.all([lab.start('operator'), lab.start('manager')]);
}

test('a manager cluster rebuilt from the manifests adopts a VM with no restart or resync, and runs no old request', async () => {
  const vm = await lab.protectedVm('rebuilt');
  const [there, back] = [await lab.failover('rebuilt', 'cluster2'), await lab.failover('rebuilt', 'cluster1')];
  const zone = await lab.manager.get(protectionZones, inZone(ZONE_NAME));
  const instance = await lab.untilRunning(vm, 'cluster1');
  const copies = () => Promise.all([lab.cluster1, lab.cluster2].map((site) => site.get(drbdResources, vm)));
  const identities = async () =>
    (await copies()).map((copy) => [copy?.metadata.uid, copy?.spec.record?.epoch, copy?.status?.replica?.inSync]);
  await waitFor('both copies to be in sync', async () =>
    (await copies()).every((copy) => copy?.status?.replica?.inSync),
  );
  const before = await identities();

  const watching = new AbortController();
  const replicas = new Cache(lab.cluster2, drbdResources, { namespace: vm.namespace });
  const diskStates = new Set<string | undefined>();
  replicas.onChange((replica) => diskStates.add(replica?.status?.replica?.volumes[0]?.disk));
  void replicas.run(watching.signal);
  try {
    await loseTheManagerCluster();
    const restore = async <T extends { metadata: { name: string }; spec: object }>(
      kind: Resource<T>,
      { metadata, spec }: T,
      name = metadata.name,
    ) => admitted(() => lab.manager.create<unknown>(kind, { metadata: inZone(name), spec }));
    const outcomeOf = async (name: string) =>
      findCondition(
        await lab.manager.until(failoverRequests, inZone(name), ({ status }) => status?.finishedAt),
        'Completed',
      )?.reason;

    await restore(protectionZones, zone!);
    // A request that no record remembers, applied ahead of the VM that it would move.
    await restore(protectionGroups, protectionGroupFor('rebuilt', [vm], { sourceCluster: 'cluster1' }));
    await restore(failoverRequests, there, 'forgotten');
    await restore(protectionRequests, protectionRequestFor(vm));
    expect(await outcomeOf('forgotten')).toMatch(/NotProtected|CreatedBeforeProtection/);
    await lab.untilProtected(vm);
    for (const request of [there, back]) await restore(failoverRequests, request);
    expect([await outcomeOf(there.metadata.name), await outcomeOf(back.metadata.name)]).toEqual([
      'AlreadyRun',
      'AlreadyThere',
    ]);
  } finally {
    watching.abort();
  }

  expect(await identities()).toEqual(before);
  expect([...diskStates]).toEqual(['UpToDate']);
  expect((await lab.untilRunning(vm, 'cluster1')).metadata.uid).toBe(instance.metadata.uid);
  await lab.failover('rebuilt', 'cluster2');
  expect(await lab.audit()).toMatchObject({ lost: 0, dualWriters: 0 });
});
