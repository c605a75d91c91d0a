import { LABELS } from '@site-recovery/api';
import { fitClaim, isOfWrongClass, raisedRequest } from './claims.ts';
import { claimOfSize, MIB, protectedFacts } from '../facts.fixture.ts';
import { chosenMetadataClass } from '../disks/volumes.ts';

const [RWO, RWX] = ['ReadWriteOnce', 'ReadWriteMany'];
const offer = (name, provisioner, fields = {}) => ({
  name,
  provisioner,
  isExpandable: true,
  propertySets: [],
  ...fields,
});
const profile = (volumeMode, ...modes) => ({
  propertySets: modes.map((mode) => ({ volumeMode, accessModes: [mode] })),
});
const asking = (storage, capacity?, spec = {}): any => ({
  metadata: { name: 'root', labels: { [LABELS.copy]: 'true' } },
  spec: { accessModes: [RWX], volumeMode: 'Block', resources: { requests: { storage } }, ...spec },
  status: capacity && { phase: 'Bound', capacity: { storage: capacity } },
});

test.each([
  ['the same storage', offer('ceph', 'rbd'), false, RWX, '100M'],
  ['a class whose profile has the mode', offer('san', 'trident', profile('Block', RWX, RWO)), false, RWX, '104857600'],
  ['a class whose profile lacks it', offer('ceph', 'rbd', profile('Block', RWO)), false, RWO, '100M'],
  ['a class of which nothing is known', offer('lvms', 'topolvm'), false, RWO, '104857600'],
  ['a class that cannot expand', offer('ceph', 'rbd', { isExpandable: false }), false, RWX, '104857600'],
  ['an unknown class, for an excluded disk', offer('lvms', 'topolvm'), true, RWX, '100M'],
])('a ReadWriteMany claim that was rounded up is fitted to %s', (_target, to, isExcluded, mode, storage) => {
  const wanted = { claim: asking('104857600'), source: asking('100M', '100Mi'), isExcluded };
  const { spec } = fitClaim(wanted, offer('ceph', 'rbd'), to);
  expect([spec.accessModes, spec.resources.requests.storage]).toEqual([[mode], storage]);
});

test("a replica grows to the user's request first, and beyond it only if its storage rounds up less", () => {
  const raised = (replica) => raisedRequest(replica, asking('200M', '200Mi'), 200 * MIB);
  const steps = [
    asking('100M', '100Mi'),
    asking('200M', '100Mi'),
    asking('200M', '200M'),
    asking('200M', '200Mi'),
    asking('100M'),
  ];
  expect(steps.map(raised)).toEqual(['200M', undefined, String(200 * MIB), undefined, undefined]);
});

test('only a claim of ours that has no volume is made anew for another class', () => {
  const wanted = asking('1Gi', undefined, { storageClassName: 'new' });
  const existing = (spec) => asking('1Gi', undefined, { storageClassName: 'old', ...spec });
  const claims = [
    existing({}),
    existing({ volumeName: 'pv' }),
    existing({ storageClassName: 'new' }),
    { ...existing({}), metadata: claimOfSize(1).metadata },
  ];
  expect(claims.map((claim) => isOfWrongClass(claim, wanted))).toEqual([true, false, false, false]);
});

test("the metadata's class is named as on the request's source, wherever the VM is now", () => {
  const facts: any = protectedFacts();
  facts.request.spec = {
    ...facts.request.spec,
    sourceCluster: 'west',
    replicationConfig: { drbdMetadataConfig: { storageClassName: 'b' } },
  };
  facts.zone.spec = {
    clusters: [{ name: 'west', clusterID: 'cluster2' }],
    mappings: { storageClasses: [{ cluster1: 'a', cluster2: 'b' }] },
  };
  expect([facts.active, facts.replica].map((side) => chosenMetadataClass(facts, side))).toEqual(['a', 'b']);
});
