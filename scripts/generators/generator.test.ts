import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findDrift, repair, yamlFile } from './generator.ts';

test('a missing, an edited and a stale file are each drift, and repairing leaves other files alone', async () => {
  const root = mkdtempSync(join(tmpdir(), 'generate-'));
  const generators = [{ folders: ['out'], files: () => ({ 'out/deep/a': 'a', 'page.md': 'page' }) }];
  try {
    repair(root, await findDrift(root, generators));
    expect(await findDrift(root, generators)).toEqual([]);

    rmSync(join(root, 'out/deep/a'));
    for (const path of ['page.md', 'out/stale', 'by-hand.md']) writeFileSync(join(root, path), 'typed');
    const drift = await findDrift(root, generators);
    expect(drift).toEqual([
      { path: 'out/deep/a', content: 'a' },
      { path: 'page.md', content: 'page' },
      { path: 'out/stale' },
    ]);

    repair(root, drift);
    expect(await findDrift(root, generators)).toEqual([]);
    expect(readFileSync(join(root, 'by-hand.md'), 'utf8')).toBe('typed');
  } finally {
    rmSync(root, { recursive: true });
  }
});

test('a string that Kubernetes would read as a boolean is quoted', () => {
  expect(yamlFile({ value: 'on' })).toContain('value: "on"');
});
