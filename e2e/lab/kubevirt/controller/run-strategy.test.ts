import { expect, test } from '@jest/globals';
import { powerStep } from './run-strategy.ts';

const vm = (runStrategy: string, status: object = { runStrategy }): any => ({ spec: { runStrategy }, status });
const asked = (runStrategy: string, request: object): any => vm(runStrategy, { stateChangeRequests: [request] });
const vmi = (phase: string): any => ({ metadata: { uid: 'first' }, status: { phase } });

test.each([
  ['Always', 'start', 'stop', 'stop'],
  ['RerunOnFailure', undefined, 'restart', 'stop'],
  ['Manual', undefined, undefined, undefined],
  ['Once', 'start', undefined, undefined],
  ['Halted', undefined, 'stop', 'stop'],
] as const)('under %s, no VMI leads to %s, a failed one to %s and a finished one to %s', (strategy, ...expected) => {
  const steps = [undefined, vmi('Failed'), vmi('Succeeded')].map((each) => powerStep(vm(strategy), each));
  expect(steps).toEqual(expected);
});

test('RerunOnFailure starts a VM that was halted before, and Manual does not', () => {
  expect(powerStep(vm('RerunOnFailure', { runStrategy: 'Halted' }), undefined)).toBe('start');
  expect(powerStep(vm('Manual', { runStrategy: 'Halted' }), undefined)).toBeUndefined();
});

test('a request starts a Manual VM, and stops only the VMI that it names', () => {
  expect(powerStep(asked('Manual', { action: 'Start' }), undefined)).toBe('start');
  expect(powerStep(asked('Manual', { action: 'Stop', uid: 'first' }), vmi('Running'))).toBe('stop');
  expect(powerStep(asked('Manual', { action: 'Stop', uid: 'earlier' }), vmi('Running'))).toBeUndefined();
});
