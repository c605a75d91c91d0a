import { expect, test } from '@jest/globals';
import type { NodeHost } from '../node-host.ts';
import { localNode } from './local-node.ts';
import { unmappingOf } from './thin.ts';

const LIMIT = 'queue/write_zeroes_max_bytes';

/** Device 253:17, with these files in its folder of /sys. */
const nodeWith = (files: Record<string, string>): NodeHost => ({
  ...localNode,
  run: async (command) => ({ exitCode: 0, stdout: command === 'stat' ? 'fd:11\n' : 'dm-2\n', stderr: '' }),
  readFile: async (path) => files[path.replace('/sys/dev/block/253:17/', '')],
});

test.each([
  ['a device that can write zeroes', { [LIMIT]: '4194304\n' }, 'writeZeroes'],
  ['a partition of one', { [`../${LIMIT}`]: '4194304\n' }, 'writeZeroes'],
  ['a thin volume of LVM', { [LIMIT]: '0\n', 'slaves/dm-2/dm/uuid': 'LVM-Cf3TN2He-tpool\n' }, 'discard'],
  ['a plain volume of LVM', { [LIMIT]: '0\n', 'slaves/dm-2/dm/uuid': 'mpath-3600a0980\n' }, undefined],
  ['a device of which nothing is known', {}, undefined],
])('a sync empties %s only in a way that is sure to leave zeroes', async (_name, files, unmapping) => {
  expect(await unmappingOf(nodeWith(files), '/dev/disk')).toBe(unmapping);
});
