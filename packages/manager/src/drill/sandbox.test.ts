import { expect, test } from '@jest/globals';
import { LABELS } from '@site-recovery/api';
import { held, onFrontends } from '@site-recovery/kubevirt';
import { attachmentInSandbox, testNetworkOf } from './networks.ts';
import { copyOf, restoredDisk } from './sandbox.ts';
import { groupClassFor, snapshotClassFor } from './storage.ts';

const drill: any = { metadata: { uid: '1234abcd-0000' } };
const vm: any = {
  metadata: { namespace: 'shop', name: 'db', uid: 'x', labels: { app: 'db', 'app.kubernetes.io/instance': 'argo' } },
  spec: {
    running: true,
    dataVolumeTemplates: [{ metadata: { name: 'db-root' } }, { metadata: { name: 'db-scratch' } }],
    template: {
      spec: {
        domain: { devices: {} },
        networks: [{ name: 'lan', multus: { networkName: 'prod/lan' } }],
        volumes: [
          { name: 'root', dataVolume: { name: 'db-root' } },
          { name: 'scratch', dataVolume: { name: 'db-scratch' } },
          { name: 'dump', memoryDump: { claimName: 'db-dump' } },
          { name: 'init', cloudInitNoCloud: { secretRef: { name: 'init' } } },
        ],
      },
    },
  },
};
const standby = held(onFrontends(vm, ['root']), 'Standby');
const parts = {
  restored: new Set(['root']),
  blankSizes: new Map([['scratch', '5Gi']]),
  networks: new Map([['prod/lan', 'bubble']]),
};

test('a copy is halted, names no claim or network of production, and is not taken for a protected VM', () => {
  const { metadata, spec } = copyOf(drill, standby, parts);
  expect(metadata).toEqual({
    name: 'db',
    namespace: expect.stringMatching(/^drill-shop-/),
    labels: { app: 'db', [LABELS.drill]: '1234abcd-0000' },
  });
  expect(
    Object.keys(spec)
      .sort()
      .filter((key) => (spec as any)[key]),
  ).toEqual(['runStrategy', 'template']);
  expect(spec.runStrategy).toBe('Halted');
  expect(spec.template.metadata?.labels).toEqual({ [LABELS.drill]: '1234abcd-0000' });
  expect(spec.template.spec.networks).toEqual([{ name: 'lan', multus: { networkName: 'bubble' } }]);
  expect(spec.template.spec.volumes).toEqual([
    { name: 'root', persistentVolumeClaim: { claimName: expect.stringMatching(/^drill-db-root-/) } },
    { name: 'scratch', emptyDisk: { capacity: '5Gi' } },
    vm.spec.template.spec.volumes[3],
  ]);
});

test('no copy is made while a network has no isolated stand-in', () => {
  expect(() => copyOf(drill, standby, { ...parts, networks: new Map() })).toThrow('prod/lan has no test mapping');
});

test("TPM and EFI state is restored as the file system that KubeVirt looks for, and the sandbox's handle never deletes data", () => {
  const { claim, content } = restoredDisk(drill, vm.metadata, {
    volume: { disk: 'state', volumeMode: 'Block', persistentState: true },
    backing: { spec: { accessModes: ['ReadWriteMany'] }, status: { capacity: { storage: '1Ki' } } },
    content: { spec: { driver: 'csi', deletionPolicy: 'Delete' }, status: { snapshotHandle: 'h', restoreSize: 2048 } },
  } as any);
  expect(claim).toMatchObject({
    metadata: { labels: { 'persistent-state-for': 'db' } },
    spec: { volumeMode: 'Filesystem', resources: { requests: { storage: '2048' } } },
  });
  expect(content.metadata.annotations).toEqual({ 'snapshot.storage.kubernetes.io/allow-volume-mode-change': 'true' });
  expect(content.spec).toMatchObject({
    deletionPolicy: 'Retain',
    sourceVolumeMode: 'Block',
    source: { snapshotHandle: 'h' },
  });
});

test.each([
  ['bubble', { namespace: 'shop', name: 'bubble' }],
  ['default/bubble', { namespace: 'default', name: 'bubble' }],
  [undefined, { reason: 'NoTestNetwork' }],
  ['shop/west', { message: expect.stringContaining('is a production network') }],
])('the test mapping %s gives %j', (name, expected) => {
  expect(
    testNetworkOf({ networks: [{ cluster1: 'east', cluster2: 'west', test: name }] }, 'cluster2', 'west', 'shop'),
  ).toMatchObject(expected);
});

test("a copied OVN network's config names its new place", () => {
  const config = JSON.stringify({ name: 'bubble', netAttachDefName: 'shop/bubble' });
  const { metadata, spec } = attachmentInSandbox(
    { metadata: { namespace: 'shop', name: 'bubble' }, spec: { config } },
    'box',
    {},
  );
  expect(JSON.parse(spec.config!)).toEqual({ name: 'bubble', netAttachDefName: `box/${metadata.name}` });
});

const classOf = (name: string, driver: string, extra = {}): any => ({
  metadata: { name },
  driver,
  deletionPolicy: 'Delete',
  ...extra,
});
const claimOf = (driver: string): any => ({
  metadata: { name: 'c', annotations: { 'volume.kubernetes.io/storage-provisioner': driver } },
});
const asDefault = classOf('', 'ceph', {
  metadata: { name: 'default', annotations: { 'snapshot.storage.kubernetes.io/is-default-class': 'true' } },
});

test.each([
  [[classOf('a', 'ceph'), asDefault], 'a', 'a'],
  [[classOf('a', 'ceph'), asDefault], undefined, 'default'],
  [[classOf('a', 'ceph'), classOf('b', 'ebs')], 'b', 'a'],
  [[classOf('a', 'ceph'), classOf('b', 'ceph')], undefined, 'NoSnapshotClass'],
  [[asDefault], 'misspelt', 'NoSnapshotClass'],
  [[], undefined, 'NoSnapshotClass'],
])(
  "a snapshot takes the zone's class, or its driver's default or only one (%#)",
  (snapshotClasses, chosenClass, expected) => {
    const choice = snapshotClassFor(
      { snapshotClasses, chosenClass, storageClasses: [], groupClasses: [] },
      claimOf('ceph'),
    );
    expect(typeof choice === 'string' ? choice : choice.reason).toBe(expected);
  },
);

test('a group snapshot needs one driver for all the disks, and a class that deletes', () => {
  const storage = {
    storageClasses: [],
    snapshotClasses: [],
    groupClasses: [classOf('g', 'ceph'), classOf('h', 'ebs', { deletionPolicy: 'Retain' })],
  };
  const choices = [
    ['ceph', 'ceph'],
    ['ceph', 'ebs'],
    ['ebs', 'ebs'],
  ].map((drivers) => groupClassFor(storage, drivers.map(claimOf)));
  expect(choices).toEqual(['g', undefined, undefined]);
});
