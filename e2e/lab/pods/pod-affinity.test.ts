import { expect, test } from '@jest/globals';
import { neighbourMisfit } from './pod-affinity.ts';

const node = (name: string): any => ({ metadata: { name, labels: { host: name } } });
const pod = (app: string, affinity?: object, namespace = 'shop'): any => ({
  metadata: { name: app, namespace, labels: { app } },
  spec: { affinity },
});
const towards = (app: string) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: 'host', labelSelector: { matchLabels: { app } } }],
});
const fitting = (incoming: any, resident: any) =>
  ['a', 'b'].filter((name) => !neighbourMisfit(incoming, node(name), [{ pod: resident, node: node('a') }]));

test('anti-affinity parts two pods of a namespace, whichever of them has it', () => {
  expect(fitting(pod('web', { podAntiAffinity: towards('db') }), pod('db'))).toEqual(['b']);
  expect(fitting(pod('db'), pod('web', { podAntiAffinity: towards('db') }))).toEqual(['b']);
  expect(fitting(pod('web', { podAntiAffinity: towards('db') }), pod('db', {}, 'other'))).toEqual(['a', 'b']);
});

test('affinity needs a peer on the node, except for the first of its own kind', () => {
  expect(fitting(pod('web', { podAffinity: towards('db') }), pod('db'))).toEqual(['a']);
  expect(fitting(pod('web', { podAffinity: towards('cache') }), pod('db'))).toEqual([]);
  expect(fitting(pod('web', { podAffinity: towards('web') }), pod('db'))).toEqual(['a', 'b']);
});
