import { volumeSnapshotClasses } from '@site-recovery/kubevirt';
import {
  namespaceManifest,
  networkManifest,
  SNAPSHOT_CLASS,
  STORAGE_DRIVER,
  type RunningLab,
} from '../../harness/standalone.ts';
import type { VmName, VmOptions } from '../../lab/sample-vm.ts';
import { GROUP_SNAPSHOT_CLASS } from '../../lab/storage/group-snapshotter.ts';

export const db = { namespace: 'shop', name: 'db' };
export const web = { namespace: 'shop-front', name: 'web' };

const onNetwork = (networkName: string): Record<string, unknown> => ({
  domain: {
    memory: { guest: '128Mi' },
    devices: {
      disks: [{ name: 'disk0', disk: {} }],
      interfaces: [
        { name: 'default', masquerade: {} },
        { name: 'lan', bridge: {} },
      ],
    },
  },
  networks: [
    { name: 'default', pod: {} },
    { name: 'lan', multus: { networkName } },
  ],
});

/** A group of two tiers, and a group of one VM for each case that a drill treats differently. */
export async function protectEstate(lab: RunningLab): Promise<void> {
  const retaining = {
    apiVersion: 'storage.k8s.io/v1',
    kind: 'StorageClass',
    metadata: { name: 'retaining' },
    provisioner: STORAGE_DRIVER,
    reclaimPolicy: 'Retain',
  };
  const shared = [
    retaining,
    namespaceManifest(web.namespace),
    namespaceManifest('unmapped'),
    networkManifest('unmapped', 'dmz'),
  ];
  const key = { apiVersion: 'v1', kind: 'Secret', metadata: { ...web, name: 'ssh' }, stringData: { key: 'public' } };
  await Promise.all([
    lab.cluster1.applyAll(shared, networkManifest(web.namespace, 'lan-east'), key, GROUP_SNAPSHOT_CLASS),
    lab.cluster2.applyAll(shared, networkManifest(web.namespace, 'lan-west'), networkManifest(web.namespace, 'bubble')),
    lab.cluster2.patch(volumeSnapshotClasses, { name: SNAPSHOT_CLASS }, { deletionPolicy: 'Retain' }),
  ]);
  const protect = async (vm: VmName, options: VmOptions): Promise<unknown> =>
    lab.protect(await lab.createVm(vm, options));
  const propagationMethod = { qemuGuestAgent: { users: ['admin'] } };
  const accessCredentials = [{ sshPublicKey: { source: { secret: { secretName: 'ssh' } }, propagationMethod } }];
  const disks = ['disk0', 'disk1'].map((name) => ({ name, disk: {} }));
  const withTpm = {
    domain: { memory: { guest: '128Mi' }, devices: { disks, tpm: { persistent: true } } },
    networks: [],
  };
  const huge = {
    domain: { memory: { guest: '1Ti' }, devices: { disks: [{ name: 'disk0', disk: {} }] } },
    networks: [],
  };
  await Promise.all([
    Promise.all([
      protect(db, { disks: 2, guestAgent: true, serve: 'tcp:5432', bootMs: 600 }),
      protect(web, {
        volumeMode: 'Filesystem',
        serve: 'http:8080',
        instanceSpec: { ...onNetwork('lan-east'), accessCredentials },
      }),
    ]).then(() => lab.createGroup('shop', [{ ...web, bootOrder: 1 }, db])),
    lab.protectedVm('grouped', { disks: 2, site: 'cluster2' }, { sourceCluster: 'cluster2' }),
    lab.protectedVm('plain', { disks: 2, serve: 'http:8080', storageClassName: 'retaining' }),
    lab.protectedVm('moving'),
    lab.protectedVm('whole', { disks: 2, instanceSpec: withTpm }, { disks: [{ name: 'disk1', policy: 'Exclude' }] }),
    lab.protectedVm('unbootable', { bootMs: 'never' }),
    lab.protectedVm('huge', { instanceSpec: huge }),
    lab.protectedVm('unmapped', { instanceSpec: onNetwork('dmz') }),
  ]);
}
