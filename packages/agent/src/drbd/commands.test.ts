import { expect, test } from '@jest/globals';
import { commandsFor } from './commands.ts';

function promotion(major: number, state: object): string[] {
  const target: any = { config: { major, name: 'r', site: 'cluster1', volumes: [] }, configPath: 'r.res', state };
  const operations: any[] = [
    { do: 'tune', fenced: false },
    { do: 'promote', volume: 0, force: false },
  ];
  return operations.flatMap((operation) => commandsFor(operation, target)).map((line) => line.join(' '));
}

const volumes = [{ number: 0, minor: 1000, disk: 'Consistent' }];

test('a copy that has just come up is promoted without waiting for the peer that it lacks', () => {
  const lines = promotion(9, { volumes, hasPeer: false });
  expect(lines).toContain('drbdsetup net-options r 1 --fencing=dont-care --ping-timeout=1');
  expect(lines.slice(-3)).toEqual([
    'drbdsetup resource-options r --auto-promote-timeout=0',
    'drbdsetup primary r',
    'drbdsetup resource-options r --auto-promote-timeout=20',
  ]);
});

test.each([
  [9, true],
  [8, false],
])('on DRBD %i, with hasPeer %s, the timeouts stay as they are', (major, hasPeer) => {
  expect(promotion(major, { volumes, hasPeer }).join()).not.toContain('timeout');
});
