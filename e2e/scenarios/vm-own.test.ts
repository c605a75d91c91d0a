// A VM, its claims and its namespace stay what their user last asked for, through edits, failovers and unprotection.
import { API_GROUP, parseQuantity } from '@site-recovery/api';
import { namespaces, persistentVolumeClaims, secrets } from '@site-recovery/kube';
import { virtualMachines } from '@site-recovery/kubevirt';
import fc from 'fast-check';
import { claimManifest, namespaceManifest, useLab, vmManifest, vmWithDisks } from '../harness/index.ts';
import { INTACT, verdictOn } from '../harness/protection.ts';
import { addVolume } from '../harness/vm-edits.ts';
import { storageClassOffering } from '../lab/storage/limits.ts';

const lab = useLab({ zoneSpec: { mappings: { storageClasses: [{ cluster1: 'ceph', cluster2: 'lvms' }] } } });

const EVICT = 'descheduler.alpha.kubernetes.io/evict';
const FLAGS = { client: [], server: ['--server-side'] };

beforeAll(async () => {
  await lab.cluster1.applyAll(storageClassOffering('ceph', {}));
  await lab.cluster2.applyAll(storageClassOffering('lvms', { accessModes: ['ReadWriteOnce'] }));
});

async function apply(site, side, ...items) {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  const { exitCode, stderr } = await lab.cluster(site).kubectl(['apply', ...FLAGS[side], '-f', '-'], { input });
  expect([exitCode, exitCode === 0 ? '' : stderr]).toEqual([0, '']);
}

const instancetypeOf = (namespace, name, guest) => ({
  apiVersion: 'instancetype.kubevirt.io/v1beta1',
  kind: 'VirtualMachineInstancetype',
  metadata: { namespace, name },
  spec: { cpu: { guest }, memory: { guest: '128Mi' } },
});

const wishes = fc.record({
  evictionStrategy: fc.constantFrom(undefined, 'None', 'LiveMigrate'),
  size: fc.constantFrom('16Mi', '0.03125Gi'),
  instancetype: fc.constantFrom('small', 'large'),
  isDescheduled: fc.boolean(),
  labels: fc.dictionary(
    fc.constantFrom('team', 'app.kubernetes.io/instance', 'app.kubernetes.io/managed-by'),
    fc.constantFrom('a', 'b'),
  ),
  annotations: fc.dictionary(
    fc.constantFrom('example.com/owner', 'openshift.io/description'),
    fc.constantFrom('a', 'b'),
  ),
});

function manifestsOf(namespace, { labels, annotations, ...wish }): any[] {
  const vm: any = vmManifest({ namespace, name: 'vm' }, { instanceSpec: { evictionStrategy: wish.evictionStrategy } });
  const storage = { resources: { requests: { storage: wish.size } } };
  vm.spec.dataVolumeTemplates = [{ metadata: { name: 'root' }, spec: { source: { blank: {} }, storage } }];
  addVolume(vm, { name: 'root', dataVolume: { name: 'root' } });
  addVolume(vm, { name: 'keys', secret: { secretName: 'keys' } });
  vm.spec.instancetype = { kind: 'VirtualMachineInstancetype', name: wish.instancetype };
  delete vm.spec.template.spec.domain.memory;
  if (wish.isDescheduled) vm.spec.template.metadata.annotations = { [EVICT]: 'true' };
  const claim = claimManifest({ namespace, name: 'vm-disk0' }, { size: '20M' });
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace, name: 'keys' } };
  return [namespaceManifest(namespace), claim, secret, vm].map((object) => ({
    ...object,
    metadata: { ...object.metadata, labels, annotations },
  }));
}

/** All but what Kubernetes and KubeVirt put there. */
const usersOwn = (marks = {}) =>
  Object.fromEntries(
    Object.entries(marks).filter(([key]) => !/^([\w.]*kubevirt\.io|(?!app\.)[\w.]*kubernetes\.io)\//.test(key)),
  );
const marksOf = ({ metadata }) => ({ labels: usersOwn(metadata.labels), annotations: usersOwn(metadata.annotations) });

// Each history is seeded: the user's wishes in turn, with a failover between each two.
const histories = fc.sample(fc.array(wishes, { minLength: 3, maxLength: 4 }), { seed: 3, numRuns: 4 });

test.concurrent.each(histories.map((history, index) => [index, index % 2 ? 'server' : 'client', history] as const))(
  'history %i, applied %s-side, ends as its last manifests say',
  async (index, side, [first, ...later]) => {
    const vm = { namespace: `history-${index}`, name: 'vm' };
    const instancetypes = [instancetypeOf(vm.namespace, 'small', 1), instancetypeOf(vm.namespace, 'large', 2)];
    const [namespace, ...rest] = manifestsOf(vm.namespace, first);
    await apply('cluster1', side, namespace, ...instancetypes, ...rest);
    await lab.untilWriting(vm, 'cluster1');
    await lab.protect(vm);
    await lab.createGroup(vm.namespace, [vm]);
    await lab.cluster2.createAll(instancetypes);

    const objects = [
      [namespaces, { name: vm.namespace }],
      [persistentVolumeClaims, { ...vm, name: 'vm-disk0' }],
      [secrets, { ...vm, name: 'keys' }],
      [virtualMachines, vm],
    ] as any[];
    const withoutOurs = ({ labels, annotations }) =>
      [labels, annotations].map((marks) =>
        Object.entries(marks)
          .filter(([key]) => !key.startsWith(API_GROUP))
          .sort()
          .join(),
      );
    let [site, other]: ('cluster1' | 'cluster2')[] = ['cluster1', 'cluster2'];
    let wish = first;
    for (const next of later) {
      await lab.untilProtected(vm);
      await lab.failover(vm.namespace, other);
      [site, other] = [other, site];
      // An applier removes only what it has applied on that cluster.
      await apply(site, side, ...manifestsOf(vm.namespace, wish));
      wish = next;
      await apply(site, side, ...manifestsOf(vm.namespace, wish));
      for (const [resource, target] of objects) {
        await lab
          .cluster(other)
          .until(resource, target, (object: any) => withoutOurs(marksOf(object)).join() === withoutOurs(wish).join());
      }
      await lab.cluster(other).until(virtualMachines, vm, ({ spec }) => spec.instancetype.name === wish.instancetype);
    }
    await lab.unprotect(vm);
    expect(await verdictOn(lab, vm, site)).toEqual(INTACT);

    const [, claim, , manifest] = manifestsOf(vm.namespace, wish);
    for (const [resource, target] of objects) {
      expect(marksOf((await lab.cluster(site).get(resource, target)) as any)).toEqual({
        labels: wish.labels,
        annotations: wish.annotations,
      });
    }
    const { spec } = await lab.cluster(site).get(virtualMachines, vm);
    // KubeVirt's own webhook respells the quantities of any VM.
    const inBytes = (value) =>
      JSON.parse(JSON.stringify(value), (key, each) =>
        key === 'storage' && typeof each === 'string' ? parseQuantity(each) : each,
      );
    expect(inBytes(spec)).toMatchObject(inBytes(manifest.spec));
    expect([spec.instancetype, spec.template.spec.evictionStrategy]).toEqual([
      manifest.spec.instancetype,
      wish.evictionStrategy,
    ]);
    expect(
      Object.keys(spec.template.metadata.annotations ?? {}).filter((key) => key.startsWith('descheduler')),
    ).toEqual(wish.isDescheduled ? [EVICT] : []);
    expect((await lab.cluster(site).get(persistentVolumeClaims, claim.metadata)).spec).toMatchObject(
      JSON.parse(JSON.stringify(claim.spec)),
    );
    expect((await lab.untilRunning(vm, site)).spec.domain.cpu.sockets).toBe(wish.instancetype === 'large' ? 2 : 1);
  },
);

test.concurrent('a VM that lists no interface keeps its MAC address, and lists none afterwards', async () => {
  const vm = { namespace: 'default-interface', name: 'vm' };
  const [namespace, claim, manifest]: any[] = vmWithDisks(vm);
  delete manifest.spec.template.spec.networks;
  delete manifest.spec.template.spec.domain.devices.interfaces;
  await lab.cluster1.createAll(namespace, claim, manifest);
  const macOn = async (site) => (await lab.untilRunning(vm, site)).status.interfaces[0].mac;
  const mac = await macOn('cluster1');
  const { spec } = await lab.cluster1.get(virtualMachines, vm);
  await lab.protect(vm);
  await lab.createGroup(vm.namespace, [vm]);
  await lab.failover(vm.namespace, 'cluster2');
  expect([await macOn('cluster2'), mac]).toEqual([mac, expect.stringMatching(/^\w\w:/)]);
  await lab.unprotect(vm);
  expect((await lab.cluster2.get(virtualMachines, vm)).spec).toEqual(spec);
});

test.concurrent.each(['client', 'server'])(
  "the user's claim, applied %s-side to a replica of another class and access mode, passes and changes nothing",
  async (side) => {
    const vm = { namespace: `claim-${side}`, name: 'vm' };
    const [namespace, claim, manifest]: any[] = vmWithDisks(vm, { storageClassName: 'ceph', size: '20M' });
    claim.spec.accessModes = ['ReadWriteMany'];
    await apply('cluster1', side, namespace, claim, manifest);
    await lab.protect(vm);
    const { spec } = await lab.cluster2.get(persistentVolumeClaims, claim.metadata);
    expect(spec).toMatchObject({ storageClassName: 'lvms', accessModes: ['ReadWriteOnce'] });
    await apply('cluster2', side, namespace, claim, manifest);
    expect((await lab.cluster2.get(persistentVolumeClaims, claim.metadata)).spec).toEqual(spec);

    claim.spec.resources.requests.storage = '40M';
    await apply('cluster1', side, claim);
    await lab.cluster2.until(
      persistentVolumeClaims,
      claim.metadata,
      (replica) => replica.spec.resources.requests.storage === '40M',
    );
    await apply('cluster2', side, claim);
    expect(await verdictOn(lab, vm, 'cluster1')).toEqual(INTACT);
  },
);
