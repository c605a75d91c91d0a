import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { guestModules } from './drbd-modules.ts';

test('a wrong folder of DRBD modules is refused, with what it lacks', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'modules-'));
  try {
    await expect(guestModules([], join(folder, 'absent'))).rejects.toThrow(/LAB_DRBD_MODULES is .*not a folder/);
    await expect(guestModules([], folder)).rejects.toThrow('lacks drbd.ko and drbd_transport_tcp.ko');
    await writeFile(join(folder, 'drbd.ko'), '');
    await expect(guestModules([], folder)).rejects.toThrow('lacks drbd_transport_tcp.ko');
  } finally {
    await rm(folder, { recursive: true });
  }
});
