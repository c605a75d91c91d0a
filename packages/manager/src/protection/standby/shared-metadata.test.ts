import { ANNOTATIONS } from '@site-recovery/api';
import { portabilityOf } from '@site-recovery/kubevirt';
import fc from 'fast-check';
import { metadataOfCopy, shareMetadata } from './shared-metadata.ts';

const travels = portabilityOf();

const patched = (marks, changes) =>
  Object.fromEntries(
    ['labels', 'annotations'].map((field) => [
      field,
      Object.fromEntries(Object.entries({ ...marks[field], ...changes[field] }).filter(([, value]) => value !== null)),
    ]),
  );

test('edits made where the VM runs reach the other site, through any failovers, and then nothing is written', () => {
  const edit = fc.record({
    isFailover: fc.boolean(),
    key: fc.constantFrom('team', 'tier', 'constructor'),
    value: fc.constantFrom('a', 'b', null),
  });
  const property = fc.property(fc.array(edit), (edits) => {
    let original: any = { labels: { team: 'a' } };
    let copy: any = metadataOfCopy(original, travels);
    let [wanted, copyIsInUse] = [original, false];
    for (const { isFailover, key, value } of edits) {
      copyIsInUse = copyIsInUse !== isFailover;
      const change = { labels: { [key]: value } };
      wanted = patched(wanted, change);
      if (copyIsInUse) copy = patched(copy, change);
      else original = patched(original, change);
      const changes = shareMetadata(original, copy, copyIsInUse, travels);
      [original, copy] = [patched(original, changes.original), patched(copy, changes.copy)];
      expect([original.labels, copy.labels, original.annotations]).toEqual([wanted.labels, wanted.labels, {}]);
      expect(shareMetadata(original, copy, copyIsInUse, travels)).toEqual({ original: {}, copy: {} });
    }
  });
  fc.assert(property, { seed: 1 });
});

test("a copy that the first release made without labels gains its original's, even while the VM runs on it", () => {
  const changes = shareMetadata({ labels: { team: 'shop' } }, {}, true, travels);
  expect([changes.original, changes.copy.labels]).toEqual([{}, { team: 'shop' }]);
});

test('what belongs to one cluster, to a GitOps tool or to us stays where it is', () => {
  const annotations = {
    'openshift.io/node-selector': 'zone=a',
    'openshift.io/sa.scc.uid-range': '1000/10',
    'volume.kubernetes.io/selected-node': 'a',
    'argocd.argoproj.io/tracking-id': 'shop',
    [ANNOTATIONS.parkedState]: 'db',
  };
  expect(Object.keys(metadataOfCopy({ annotations }, travels).annotations)).toEqual([
    'openshift.io/node-selector',
    ANNOTATIONS.sharedMetadata,
  ]);
});
