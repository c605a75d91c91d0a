// Far more shapes of configuration than a guest could run, through the real parser's dry run. It needs no module.
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { attachCommand, commandsFor, createMetadataCommand } from '../../packages/agent/src/drbd/commands.ts';
import { renderConfig, sharedSecret, type ResourceConfig } from '../../packages/agent/src/drbd/config.ts';
import { backingLinks, resourceName } from '../../packages/agent/src/node/paths.ts';
import { run } from '../lab/commands.ts';
import { realDrbdadm } from '../lab/machines/real/packages.ts';

const name = resourceName({ namespace: 'shop', name: 'database' });
const hostname = 'worker-0.dc1.example.com';
let directory: string;
let drbdadm: string;

beforeAll(async () => {
  [directory, drbdadm] = await Promise.all([mkdtemp(join(tmpdir(), 'drbd9-')), realDrbdadm()]);
});
afterAll(() => rm(directory, { recursive: true }));

function* everyShape(): Generator<ResourceConfig> {
  for (const site of ['cluster1', 'cluster2'] as const)
    for (const [own, other] of [
      ['192.0.2.1', '192.0.2.2'],
      ['2001:db8::1', '2001:db8::2'],
    ])
      for (const peer of [undefined, { address: other, port: 7001 }])
        for (const fenced of [true, false])
          for (const maxSyncRate of [undefined, 1, 50 * 2 ** 20])
            for (const numbers of [[0], [0, 2, 255]]) {
              const volumes = numbers.map((number) => ({
                number,
                minor: 1000 + number,
                unmapping: ([undefined, 'writeZeroes', 'discard'] as const)[numbers.indexOf(number)],
                sizeBytes: 2 ** 30 * (1 + 16 * number),
                ...backingLinks(name, number),
              }));
              const secret = sharedSecret('key', name);
              yield {
                major: 9,
                name,
                site,
                hostname,
                secret,
                own: { address: own, port: 7000 },
                peer,
                fenced,
                maxSyncRate,
                volumes,
              };
            }
}

async function dryRun(args: string[]) {
  const env = { __DRBD_NODE__: hostname, DRBD_DRIVER_VERSION_OVERRIDE: '9.2.0' };
  const result = await run(drbdadm, ['--dry-run', ...args], { env });
  return { ...result, stderr: result.stderr.replace(/.*__DRBD_NODE__.*\n.*PRETENDING.*\n/, '').trim() };
}

async function save(text: string) {
  const path = join(directory, `${name}.res`);
  await writeFile(path, text);
  return path;
}

test('drbdadm accepts every shape of DRBD 9 configuration, and reads in it what the agent meant', async () => {
  for (const config of everyShape()) {
    const { exitCode, stdout, stderr } = await dryRun(['-c', await save(renderConfig(config)), 'up', name]);
    expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
    const [own, peer] = config.site === 'cluster1' ? [0, 1] : [1, 0];
    expect(stdout).toContain(`new-resource ${name} ${own} --auto-promote=no`);
    expect(stdout).toMatch(
      new RegExp(`new-peer ${name} ${peer} .*--fencing=${config.fenced ? 'resource-and-stonith' : 'dont-care'}`),
    );
    expect(stdout).toContain('--protocol=C');
    for (const { minor, dataPath, metadataPath, sizeBytes, unmapping } of config.volumes) {
      const trust = { writeZeroes: 'no', discard: 'yes', none: undefined }[unmapping ?? 'none'];
      const options = new RegExp(
        ` attach ${minor} .*--rs-discard-granularity=65536 --discard-zeroes-if-aligned=(\\w+)`,
      );
      expect(options.exec(stdout)?.[1]).toBe(trust);
      expect(stdout).toMatch(
        new RegExp(`attach ${minor} ${dataPath} ${metadataPath} flexible .*--size=${sizeBytes / 512}s`),
      );
    }
  }
});

test("drbdadm turns each of the agent's DRBD 9 command lines into work", async () => {
  const config = [...everyShape()].find(({ peer, volumes }) => peer && volumes.length > 1)!;
  const state = {
    role: 'Secondary',
    frozen: false,
    connection: 'StandAlone',
    peerRole: 'Unknown',
    hasPeer: true,
    paths: [],
    volumes: [{ number: 2 }],
  };
  const target = { config, configPath: await save(renderConfig(config)), state } as any;
  const commands = [
    attachCommand(target, 2),
    createMetadataCommand(target, 2),
    ...commandsFor({ do: 'connect', discard: true }, target),
    ...commandsFor({ do: 'connect', discard: false }, { ...target, state: { ...state, hasPeer: false } }),
    ...commandsFor({ do: 'disconnect' }, target),
  ];
  for (const [program, ...args] of commands) {
    expect(program).toBe('drbdadm');
    const verb = args[2];
    expect(await dryRun(args)).toMatchObject({ exitCode: 0, stderr: '', stdout: expect.stringContaining(verb) });
  }
});

test('the dry run refuses a configuration with a bad option', async () => {
  const [config] = everyShape();
  const { exitCode, stderr } = await dryRun([
    '-c',
    await save(renderConfig(config).replace('protocol C', 'protocol D')),
    'up',
    name,
  ]);
  expect(exitCode).not.toBe(0);
  expect(stderr).toContain('protocol');
});
