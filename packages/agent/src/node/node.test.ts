import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import type { NodeHost } from '../node-host.ts';
import { localNode } from './local-node.ts';
import { run } from './run.ts';
import { addressWithin, surveyNode, usermodeHelperOf } from './survey.ts';

const withDrbd = (text: string | undefined): NodeHost => ({ ...localNode, readFile: async () => text });
const settings = { hostIp: '192.0.2.1', replicationCidr: undefined };

test('arguments reach a command as they are, with no shell between', async () => {
  expect(await run(localNode, ['echo', '$HOME; *', '>x'])).toBe('$HOME; * >x');
});

test('a failed command gives its exit code, and one that is missing or slow rejects', async () => {
  expect(await localNode.run('false', [])).toMatchObject({ exitCode: 1 });
  await expect(localNode.run('no-such-command', [])).rejects.toThrow('ENOENT');
  await expect(localNode.run('sleep', ['60'], { timeoutMs: 20 })).rejects.toThrow('did not finish in 20 ms');
});

test("drbdadm's echo of the shared secret never reaches a message", async () => {
  const stderr = "Command 'drbdsetup-84 connect r0 --shared-secret=0123abcd --timeout=20' terminated with exit code 10";
  const host = { ...localNode, run: async () => ({ exitCode: 10, stdout: '', stderr }) };
  const message = await run(host, ['drbdadm', 'connect', 'r0']).catch((error: Error) => error.message);
  expect(message).toContain('exited with 10');
  expect(message).not.toContain('0123abcd');
});

test('a stream delivers lines until it is aborted', async () => {
  const stop = new AbortController();
  const lines: string[] = [];
  const script = 'console.log("a\\nb"); setInterval(() => {}, 1000)';
  await localNode.stream(
    process.execPath,
    ['-e', script],
    (line) => lines.push(line) === 2 && stop.abort(),
    stop.signal,
  );
  expect(lines).toEqual(['a', 'b']);
});

test('a file is replaced whole, and only its owner can read it', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'agent-'));
  const path = join(folder, 'new', 'file');
  try {
    expect(await localNode.readFile(path)).toBeUndefined();
    await localNode.writeFile(path, 'a long first text');
    await localNode.writeFile(path, 'second');
    expect(await localNode.readFile(path)).toBe('second');
    expect((await stat(path)).mode & 0o777).toBe(0o600);
    expect(await readdir(join(folder, 'new'))).toEqual(['file']);
  } finally {
    await rm(folder, { recursive: true });
  }
});

test('a node says which DRBD it has, or what it lacks', async () => {
  expect(await surveyNode(withDrbd('version: 9.2.12 (api:2/proto:118-122)\n'), settings)).toMatchObject({
    major: 9,
    address: '192.0.2.1',
  });
  await expect(surveyNode(withDrbd(undefined), settings)).rejects.toThrow('not loaded');
  await expect(surveyNode(withDrbd('version: 8.3.16 (api:88)'), settings)).rejects.toThrow('8.3.16 is not supported');
  await expect(
    surveyNode(withDrbd('version: 8.4.11'), { ...settings, replicationCidr: '203.0.113.252/30' }),
  ).rejects.toThrow('no address in 203.0.113.252/30');
});

test.each([
  ['disabled\n', undefined],
  ['\n', undefined],
  [undefined, undefined],
  ['/sbin/drbdadm\n', '/sbin/drbdadm'],
])('a usermode_helper of %j is reported as %j', async (parameter, reported) => {
  expect(await usermodeHelperOf(withDrbd(parameter))).toBe(reported);
});

test("the replication address is the node's own in that network, of either family", () => {
  const addresses = ['192.0.2.1', '2001:db8::5', '198.51.100.7'];
  expect(addressWithin('198.51.100.0/24', addresses)).toBe('198.51.100.7');
  expect(addressWithin('2001:db8::/64', addresses)).toBe('2001:db8::5');
});
