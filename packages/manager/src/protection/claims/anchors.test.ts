import { isAnchored, withAnchor, withoutAnchor } from '@site-recovery/api';
import { anchorChanges } from './anchors.ts';

const owner = { apiVersion: 'cdi.kubevirt.io/v1beta1', kind: 'DataVolume', name: 'root', uid: 'a', controller: true };
const namespace = { name: 'shop', uid: 'n' };
const owned = (name: string, ...ownerReferences: any[]): any => ({
  metadata: { namespace: 'shop', name, ownerReferences },
});
const anchored = (name: string, ...owners: any[]) =>
  owned(name, ...withAnchor(owned(name, ...owners).metadata, namespace));
const resource: any = { spec: { volumes: [{ backingClaim: 'root' }] } };
const changes = (side: any) =>
  anchorChanges({ resource, claims: [], ...side }).map(({ object, isWanted }) => [object.metadata.name, isWanted]);

test('a VM and a backing claim are anchored if they have an owner, and no other claim is', () => {
  expect(changes({ vm: owned('vm', owner), claims: [owned('root', owner), owned('excluded', owner)] })).toEqual([
    ['vm', true],
    ['root', true],
  ]);
  expect(changes({ vm: owned('vm'), claims: [anchored('root', owner)] })).toEqual([]);
});

test('an anchor goes with the last owner, with the disk, and with the DRBDResource', () => {
  expect(changes({ claims: [anchored('root'), anchored('dropped', owner)] })).toEqual([
    ['root', false],
    ['dropped', false],
  ]);
  expect(changes({ resource: undefined, claims: [anchored('root', owner)] })).toEqual([['root', false]]);
});

test("taking the anchor off leaves the user's owners as they were, even where one is the Namespace", () => {
  expect(withoutAnchor(anchored('root', owner).metadata)).toEqual([owner]);
  const ofNamespace = owned('root', { apiVersion: 'v1', kind: 'Namespace', ...namespace });
  expect([isAnchored(ofNamespace.metadata), changes({ claims: [ofNamespace] })]).toEqual([false, []]);
});
