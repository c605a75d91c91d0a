// Against real file systems, made and read by e2fsprogs.
import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { unpackState } from './unpack.ts';

const TPM = 'swtpm/tpm2/tpm2-00.permall';

let folder: string;
const at = (...parts: string[]) => join(folder, ...parts);
const unpack = (slotBytes = 0) => unpackState(at('device'), slotBytes, at('scratch'), at('claim'));
const debugfs = (...commands: string[]) =>
  execFileSync('debugfs', ['-w', '-f', '-', at('device')], { input: commands.join('\n'), stdio: 'pipe' }).toString();

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'state-'));
  for (const path of ['scratch', 'claim/lost+found', 'files/swtpm/tpm2', 'files/nvram'])
    fs.mkdirSync(at(path), { recursive: true });
  fs.writeFileSync(at('files', TPM), 'old', { mode: 0o640 });
  fs.writeFileSync(at('files/nvram/vm_VARS.fd'), 'variables');
  execFileSync('mkfs.ext4', ['-q', '-b', '4096', '-d', at('files'), at('device'), '16M']);
});

afterEach(() => fs.rmSync(folder, { recursive: true }));

test('the state arrives with its contents and modes, and can be unpacked again', async () => {
  await unpack();
  await unpack();
  expect(fs.readFileSync(at('claim', TPM), 'utf8')).toBe('old');
  expect(fs.statSync(at('claim', TPM)).mode & 0o777).toBe(0o640);
  expect(fs.readFileSync(at('claim/nvram/vm_VARS.fd'), 'utf8')).toBe('variables');
});

test('a write that has reached only the journal arrives too', async () => {
  const block = /^\d+/m.exec(debugfs(`blocks /${TPM}`))![0];
  fs.writeFileSync(at('block'), 'new'.padEnd(4096, '\0'));
  debugfs('journal_open', `journal_write -b ${block} ${at('block')}`, 'journal_close');
  await unpack();
  expect(fs.readFileSync(at('claim', TPM), 'utf8')).toBe('new');
});

test('in the middle of a migration, the second slot counts only once the first has its mark', async () => {
  const slotBytes = 16 * 2 ** 20;
  fs.writeFileSync(at('files', TPM), 'arrived');
  const second = ['-L', 'state-1', '-E', `offset=${slotBytes}`];
  execFileSync('mkfs.ext4', ['-q', '-F', ...second, '-d', at('files'), at('device'), '16M']);
  await unpack(slotBytes);
  expect(fs.readFileSync(at('claim', TPM), 'utf8')).toBe('old');
  debugfs('mkdir meta', 'cd meta', 'write /dev/null migrated');
  await unpack(slotBytes);
  expect(fs.readFileSync(at('claim', TPM), 'utf8')).toBe('arrived');
});

test('the device of a VM that has never run gives no files', async () => {
  fs.writeFileSync(at('device'), Buffer.alloc(8192));
  await unpack();
  expect(fs.readdirSync(at('claim'))).toEqual(['lost+found']);
});

test('a damaged file system is an error, and never an empty TPM', async () => {
  debugfs('clri /swtpm', 'dirty');
  await expect(unpack()).rejects.toThrow('e2fsck');
});
