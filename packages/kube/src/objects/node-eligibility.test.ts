import { expect, test } from '@jest/globals';
import { nodeObjection } from './node-eligibility.ts';

const node = (spec = {}, ready = 'True'): any => ({
  metadata: { name: 'n1', labels: { zone: 'a', cores: '8' } },
  spec,
  status: { conditions: [{ type: 'Ready', status: ready }] },
});
const affinity = (...nodeSelectorTerms: object[]) => ({
  nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
});

test('a node that is not ready, is cordoned or lacks a selected label is refused with the cause', () => {
  expect(nodeObjection(node(), { nodeSelector: { zone: 'a' } })).toBeUndefined();
  expect(nodeObjection(node({}, 'Unknown'), {})).toBe('is not ready');
  expect(nodeObjection(node({ unschedulable: true }), {})).toBe('is cordoned');
  expect(nodeObjection(node(), { nodeSelector: { zone: 'b' } })).toContain('zone=b');
});

test.each([
  ['zone', 'In', ['a', 'b'], true],
  ['zone', 'NotIn', ['a'], false],
  ['rack', 'NotIn', ['a'], true],
  ['constructor', 'Exists', [], false],
  ['rack', 'DoesNotExist', [], true],
  ['cores', 'Gt', ['4'], true],
  ['cores', 'Lt', ['4'], false],
  ['rack', 'Lt', ['4'], false],
])('the affinity %s %s %j admits the node: %s', (key, operator, values, admitted) => {
  const objection = nodeObjection(node(), affinity({ matchExpressions: [{ key, operator, values }] }));
  expect(objection === undefined).toBe(admitted);
});

test('one matching term is enough, and an empty term matches nothing', () => {
  const byName = { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['n1'] }] };
  expect(nodeObjection(node(), affinity({}, byName))).toBeUndefined();
  expect(nodeObjection(node(), affinity({}))).toContain('affinity');
});

test.each([
  [[], false],
  [[{ key: 'gpu', value: 'yes' }], true],
  [[{ key: 'gpu', value: 'no' }], false],
  [[{ key: 'gpu', operator: 'Exists', effect: 'NoExecute' }], false],
  [[{ operator: 'Exists' }], true],
])('the tolerations %j get past a NoSchedule taint: %s', (tolerations, admitted) => {
  const taints = [
    { key: 'gpu', value: 'yes', effect: 'NoSchedule' },
    { key: 'soft', effect: 'PreferNoSchedule' },
  ];
  expect(nodeObjection(node({ taints }), { tolerations }) === undefined).toBe(admitted);
});
