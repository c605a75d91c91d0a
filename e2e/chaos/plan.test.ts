import { expect, test } from '@jest/globals';
import { planOf } from './plan.ts';

test('a seed always gives the same plan, and another seed gives another', () => {
  expect(planOf(7, 8000)).toEqual(planOf(7, 8000));
  expect(planOf(8, 8000)).not.toEqual(planOf(7, 8000));
});

test('the first twenty seeds kill every program, make every cut and restart every API server', () => {
  const steps: any[] = Array.from({ length: 20 }, (_, index) => planOf(index + 1, 8000)).flat();
  const seen = (kind: string, field: string) =>
    new Set(steps.filter((step) => step.kind === kind).map((step) => step[field]));
  expect(seen('kill', 'program')).toEqual(new Set(['operator', 'manager', 'workload', 'agent']));
  expect(seen('cut', 'target')).toEqual(new Set(['link', 'cluster1', 'cluster2', 'manager']));
  expect(seen('restart API server', 'cluster')).toEqual(new Set(['manager', 'cluster1', 'cluster2']));
});
