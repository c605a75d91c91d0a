import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { kubevirtFolder } from './folder.ts';

const folder = mkdtempSync(join(tmpdir(), 'kubevirt-folder-'));
afterAll(() => rmSync(folder, { recursive: true }));

test('whatever is missing is named, until both programs are there', () => {
  expect(() => kubevirtFolder('')).toThrow('Set LAB_KUBEVIRT to a folder with');
  expect(() => kubevirtFolder(folder)).toThrow(`${folder}, which has no executable virt-api or virt-controller`);
  writeFileSync(join(folder, 'virt-api'), '', { mode: 0o755 });
  expect(() => kubevirtFolder(folder)).toThrow(/no executable virt-controller$/);
  writeFileSync(join(folder, 'virt-controller'), '', { mode: 0o755 });
  expect(kubevirtFolder(folder)).toBe(folder);
});
