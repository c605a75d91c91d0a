import { expect, test } from '@jest/globals';
import { whatStays } from './protection.ts';

const vm = { namespace: 'shop', name: 'db' };
const point = (name: string, trigger: string, of = vm): any => ({
  metadata: { name },
  status: { trigger, virtualMachines: [of] },
});

test('unprotecting promises to keep the points of its VMs, but not those from before a resync', () => {
  const request: any = { metadata: {}, spec: { virtualMachine: vm } };
  const points = [
    point('mine', 'Manual'),
    point('held', 'BeforeResync'),
    point('other', 'Manual', { ...vm, name: 'web' }),
  ];
  expect(whatStays({} as any, [request], points).notes).toEqual([
    expect.stringContaining('until you delete them: mine.'),
    expect.stringContaining("deleted with their replica's claims: held."),
  ]);
});
