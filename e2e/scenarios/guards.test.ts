import { drbdResources, frontendClaimName, LABELS, protectionRequests } from '@site-recovery/api';
import { keyOf, namespaces, persistentVolumeClaims, persistentVolumes } from '@site-recovery/kube';
import { virtualMachineInstances, virtualMachines } from '@site-recovery/kubevirt';
import { stringify } from 'yaml';
import { requestOf, useLab, vmManifest, vmWithDisks, ZONE_NAMESPACE, type VmName } from '../harness/index.ts';
import { PROGRAMS } from '../lab/controls.ts';

// The guards lean on CEL in the API server, so they run on the oldest version. Every other scenario has them on the newest.
const lab = useLab({ kubernetes: process.env.LAB_KUBERNETES ? undefined : '1.30' });

const [guarded, gitops, doomed, plain] = ['guarded', 'gitops', 'doomed', 'plain'].map((namespace) => ({
  namespace,
  name: 'vm',
}));
const backingOf = (vm: VmName) => ({ ...vm, name: `${vm.name}-disk0` });
const namesItsRequest = (vm: VmName) => new RegExp(`denied the request: .*ProtectionRequest ${keyOf(requestOf(vm))} `);
const dryRun = { dryRun: true };

const manifestsInGit = vmWithDisks(gitops)
  .map((object) => stringify(object))
  .join('---\n');

async function restartedSince(vm: VmName, act: () => Promise<unknown>) {
  const before = await lab.untilRunning(vm, 'cluster1');
  await act();
  await lab.cluster1.until(virtualMachineInstances, vm, ({ metadata }) => metadata.uid !== before.metadata.uid);
  await lab.untilWriting(vm, 'cluster1');
}

async function stopAndStart(vm: VmName) {
  await lab.cluster1.patch(virtualMachines, vm, { spec: { runStrategy: 'Halted' } });
  await lab.cluster1.untilGone(virtualMachineInstances, vm);
  await lab.cluster1.patch(virtualMachines, vm, { spec: { runStrategy: 'Always' } });
}

beforeAll(async () => {
  expect(await lab.cluster1.kubectl(['apply', '-f', '-'], { input: manifestsInGit })).toMatchObject({ exitCode: 0 });
  await Promise.all([lab.untilRunning(gitops, 'cluster1'), ...[guarded, doomed, plain].map((vm) => lab.createVm(vm))]);
  await Promise.all([guarded, gitops, doomed].map((vm) => lab.protect(vm)));
});

describe.each(['cluster1', 'cluster2'] as const)('on %s', (name) => {
  test('even an administrator cannot create, change or delete a DRBDResource', async () => {
    const site = lab.cluster(name);
    const { spec } = (await site.get(drbdResources, guarded))!;
    await expect(site.create(drbdResources, { metadata: { ...guarded, name: 'copy' }, spec })).rejects.toThrow(
      'create a ProtectionRequest',
    );
    await expect(site.patch(drbdResources, guarded, { spec: { onPeerLoss: 'Continue' } })).rejects.toThrow(
      namesItsRequest(guarded),
    );
    await expect(
      site.patch(drbdResources, guarded, { status: { replica: null } }, { subresource: 'status' }),
    ).rejects.toThrow(namesItsRequest(guarded));
    await expect(site.delete(drbdResources, guarded)).rejects.toThrow(namesItsRequest(guarded));
  });

  test('a protected VM and its claims cannot be deleted', async () => {
    const site = lab.cluster(name);
    await expect(site.delete(virtualMachines, guarded)).rejects.toThrow(namesItsRequest(guarded));
    const claims = await site.list(persistentVolumeClaims, { namespace: guarded.namespace });
    expect(claims).toHaveLength(3);
    for (const { metadata } of claims)
      await expect(site.delete(persistentVolumeClaims, metadata)).rejects.toThrow(namesItsRequest(guarded));
  });

  test('the labels that the guards go by cannot be removed, and others can be edited', async () => {
    const site = lab.cluster(name);
    const unlabel = { metadata: { labels: { [LABELS.protected]: null, [LABELS.role]: 'active', team: 'shop' } } };
    const { labels } = (await site.get(virtualMachines, guarded))!.metadata;
    expect((await site.patch(virtualMachines, guarded, unlabel, dryRun)).metadata.labels).toEqual({
      ...labels,
      team: 'shop',
    });
    await expect(site.patch(persistentVolumeClaims, backingOf(guarded), unlabel)).rejects.toThrow(
      'only Site Recovery sets or removes this label',
    );
    await site.patch(persistentVolumeClaims, backingOf(guarded), { metadata: { labels: { team: 'shop' } } });
  });

  test("applying or replacing the VM's original manifest changes nothing", async () => {
    const site = lab.cluster(name);
    const before = (await site.get(virtualMachines, gitops))!;
    expect(before.spec.template.spec.volumes).toEqual([
      { name: 'disk0', persistentVolumeClaim: { claimName: frontendClaimName('vm', 'disk0') } },
    ]);
    expect(before.spec.runStrategy).toBe(name === 'cluster1' ? 'Always' : 'Halted');
    const vmAlone = stringify(vmManifest(gitops));
    // KubeVirt adds an annotation at creation, which a replace takes from any VM, protected or not.
    const { 'kubevirt.io/pci-topology-version': topology } = before.spec.template.metadata!.annotations!;
    const replacement = vmManifest(gitops);
    replacement.spec.template.metadata!.annotations = { 'kubevirt.io/pci-topology-version': topology };
    const ways = [
      { verb: ['apply'], input: name === 'cluster1' ? manifestsInGit : vmAlone },
      { verb: ['apply', '--server-side', '--force-conflicts'], input: vmAlone },
      { verb: ['replace'], input: stringify(replacement) },
    ];
    for (const { verb, input } of ways) {
      expect({ verb, ...(await site.kubectl([...verb, '-f', '-'], { input })) }).toMatchObject({ verb, exitCode: 0 });
      const { generation, labels } = before.metadata;
      expect(await site.get(virtualMachines, gitops)).toMatchObject({
        metadata: { generation, labels },
        spec: before.spec,
      });
    }
  });
});

test('an unprotected VM cannot pass itself off as protected', async () => {
  const patch = { metadata: { labels: { [LABELS.protected]: 'copied' } } };
  await expect(lab.cluster1.patch(virtualMachines, plain, patch)).rejects.toThrow(
    'leave it out of copies and restores',
  );
});

test('a VMI cannot be created on the standby site, whatever role it claims', async () => {
  const { metadata, spec } = (await lab.cluster2.get(virtualMachines, guarded))!.spec.template;
  for (const role of ['standby', 'active']) {
    const instance = { metadata: { ...guarded, labels: { ...metadata?.labels, [LABELS.role]: role } }, spec };
    await expect(lab.cluster2.create(virtualMachineInstances, instance)).rejects.toThrow(
      'is not active on this cluster; a FailoverRequest moves it here',
    );
  }
});

test('a disk can be added only once the request lists it, and other edits pass', async () => {
  const add = (volume: object) =>
    lab.cluster1.jsonPatch(
      virtualMachines,
      guarded,
      [{ op: 'add', path: '/spec/template/spec/volumes/-', value: volume }],
      dryRun,
    );
  const data = { name: 'data', persistentVolumeClaim: { claimName: 'data' } };
  await expect(add(data)).rejects.toThrow(
    /volumes\[1\]: Forbidden: disk "data" would not be replicated; first list it/,
  );
  await add({ name: 'scratch', emptyDisk: { capacity: '1Gi' } });
  await lab.cluster1.patch(
    virtualMachines,
    guarded,
    { spec: { template: { spec: { domain: { memory: { guest: '256Mi' } } } } } },
    dryRun,
  );

  await lab.manager.patch(protectionRequests, requestOf(guarded), { spec: { disks: [{ name: 'data' }] } });
  await lab.cluster1.until(drbdResources, guarded, ({ spec }) => spec.disks?.length);
  expect((await add(data)).spec.template.spec.volumes).toContainEqual(data);
});

test('with all four programs stopped, a protected VM restarts, and everything else stays editable', async () => {
  await Promise.all(PROGRAMS.map((program) => lab.stop(program)));
  try {
    await Promise.all([
      restartedSince(guarded, () => lab.crashVm('cluster1', keyOf(guarded))),
      restartedSince(gitops, () => stopAndStart(gitops)),
    ]);
    await lab.cluster1.patch(
      virtualMachines,
      guarded,
      { metadata: { annotations: { note: 'edited' }, finalizers: [] } },
      dryRun,
    );
    await lab.cluster1.patch(virtualMachines, plain, {
      spec: { template: { metadata: { labels: { team: 'shop' } } } },
    });
    await lab.createVm({ ...guarded, name: 'neighbour' });
    await lab.cluster1.delete(virtualMachines, plain);
    await lab.cluster1.delete(persistentVolumeClaims, backingOf(plain));

    await expect(lab.cluster1.delete(virtualMachines, guarded)).rejects.toThrow('failed calling webhook');
    await expect(lab.cluster2.patch(virtualMachines, guarded, { spec: { runStrategy: 'Always' } })).rejects.toThrow(
      'failed calling webhook',
    );
  } finally {
    await Promise.all(PROGRAMS.map((program) => lab.start(program)));
  }
  await Promise.all(PROGRAMS.map((program) => lab.untilReady(program)));
});

test("deleting an application's namespace finishes, and keeps its disk on both sites", async () => {
  const { spec } = (await lab.cluster1.get(persistentVolumeClaims, backingOf(doomed)))!;
  await lab.cluster1.delete(namespaces, { name: doomed.namespace });
  await lab.cluster1.untilGone(namespaces, { name: doomed.namespace });

  const volume = await lab.cluster1.untilPhase(persistentVolumes, { name: spec!.volumeName! }, 'Released');
  expect(volume.spec?.persistentVolumeReclaimPolicy).toBe('Retain');
  const replica = await lab.cluster2.get(persistentVolumeClaims, backingOf(doomed));
  expect([replica?.status?.phase, replica?.metadata.deletionTimestamp]).toEqual(['Bound', undefined]);
});

test("deleting the zone's namespace finishes, and its VMs go on writing to their disks", async () => {
  const claims = () =>
    Promise.all(
      [guarded, gitops].map(
        async (vm) => (await lab.cluster1.get(persistentVolumeClaims, backingOf(vm)))?.spec?.volumeName,
      ),
    );
  const before = await claims();
  await lab.manager.delete(namespaces, { name: ZONE_NAMESPACE });
  await lab.manager.untilGone(namespaces, { name: ZONE_NAMESPACE });

  expect(await claims()).toEqual(before);
  for (const vm of [guarded, gitops]) expect(await lab.untilWriting(vm, 'cluster1')).toMatchObject({ lost: 0 });
});
