import { heldAfterEviction, holdOf } from '@site-recovery/kubevirt';
import { cutsShort } from './evictions.ts';
import { protectedFacts } from '../facts.fixture.ts';

const NOW = '2026-01-01T00:00:00Z';
const conditions = [{ type: 'DisruptionTarget', status: 'True', reason: 'EvictionByEvictionAPI' }];
const pod = (isDeleted, isMarked, phase = 'Running'): any => ({
  metadata: { deletionTimestamp: isDeleted ? NOW : undefined },
  status: { phase, conditions: isMarked ? conditions : [] },
});
const vmi = (phase, deletionTimestamp?): any => ({ metadata: { deletionTimestamp }, status: { phase } });

test.each([
  ['a running guest is evicted', pod(true, true), pod(false, true), undefined, true],
  ['the eviction has only marked the pod', pod(false, true), pod(false, false), vmi('Running'), false],
  ['the user stops the VM', pod(true, false), pod(false, false), vmi('Running'), false],
  ['a drain meets a VM that is being stopped', pod(true, true), pod(true, false), vmi('Running'), false],
  [
    'a drain meets a guest that has shut down',
    pod(true, true, 'Succeeded'),
    pod(false, true, 'Succeeded'),
    vmi('Succeeded'),
    false,
  ],
  ['a new manager finds a guest being evicted', pod(true, true), undefined, vmi('Running'), true],
  ['a new manager finds one being stopped', pod(true, true), undefined, vmi('Running', NOW), false],
])('whether a VM is restarted when %s', (_case, now, before, instance, expected) => {
  expect(cutsShort(now, before, instance)).toBe(expected);
});

test('an evicted VM is held with its own strategy, although KubeVirt already shows it as stopped', () => {
  const holds = (['RerunOnFailure', 'Once', 'Manual', 'Always'] as const).map((runStrategy) => {
    const { vm } = protectedFacts().active;
    const status = { printableStatus: 'Stopped', runStrategy, created: runStrategy !== 'RerunOnFailure' };
    const result = heldAfterEviction({ ...vm, spec: { ...vm.spec, runStrategy }, status });
    return result && [result.spec.runStrategy, holdOf(result).runStrategy, holdOf(result).started];
  });
  expect(holds).toEqual([
    ['Halted', 'RerunOnFailure', undefined],
    ['Halted', 'Once', undefined],
    ['Halted', 'Manual', true],
    undefined,
  ]);
});
