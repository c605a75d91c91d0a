import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { olmFolder } from './programs.ts';

test('the rig names the variable, and then each program that its folder lacks', () => {
  const folder = mkdtempSync(join(tmpdir(), 'olm-'));
  try {
    expect(() => olmFolder('')).toThrow('LAB_OLM is not set');
    expect(() => olmFolder(folder)).toThrow('has no executable olm or catalog');
    writeFileSync(join(folder, 'olm'), '', { mode: 0o755 });
    expect(() => olmFolder(folder)).toThrow('has no executable catalog');
    writeFileSync(join(folder, 'catalog'), '', { mode: 0o755 });
    expect(olmFolder(folder)).toBe(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
});
