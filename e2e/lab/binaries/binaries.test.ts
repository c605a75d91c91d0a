import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { output } from '../commands.ts';
import { listen } from '../network/loopback.ts';
import { downloadRelease, type Release } from './download.ts';
import { installedBinaries } from './kubernetes.ts';

const scratch = mkdtempSync(join(tmpdir(), 'binaries-'));
const newFolder = () => mkdtempSync(join(scratch, 'folder-'));
afterAll(() => rmSync(scratch, { recursive: true }));

function withPrograms(folder: string, names: string[], prints = '') {
  mkdirSync(folder, { recursive: true });
  for (const name of names) writeFileSync(join(folder, name), `#!/bin/sh\necho ${prints || name}\n`, { mode: 0o755 });
  return folder;
}

describe('downloading a release', () => {
  let archive: Buffer;
  let release: Release;
  let requests = 0;
  const server = createServer((request, response) => {
    requests++;
    if (request.url === '/moved') response.writeHead(302, { location: '/release' }).end();
    else if (request.url === '/release') response.end(archive);
    else if (request.url === '/cut-short') {
      response.writeHead(200, { 'content-length': archive.length }).write('x', () => response.destroy());
    } else response.writeHead(404).end();
  });
  const at = (path: string) => ({ ...release, url: new URL(path, release.url).href });

  beforeAll(async () => {
    const source = newFolder();
    withPrograms(join(source, 'server/bin'), ['wanted', 'unwanted']);
    await output('tar', ['-czf', 'release.tar.gz', 'server'], { cwd: source });
    archive = readFileSync(join(source, 'release.tar.gz'));
    release = {
      url: `http://127.0.0.1:${await listen(server)}/moved`,
      algorithm: 'sha512',
      checksum: createHash('sha512').update(archive).digest('hex'),
      folder: 'server/bin',
      programs: ['wanted'],
    };
  });
  afterAll(() => {
    server.close();
    server.closeAllConnections();
  });

  test('the named programs are unpacked ready to run, and are taken from the cache the next time', async () => {
    const cache = newFolder();
    const folder = await downloadRelease(release, cache);
    expect(readdirSync(folder)).toEqual(['wanted']);
    expect(await output(join(folder, 'wanted'), [])).toBe('wanted\n');

    const before = requests;
    expect(await downloadRelease(release, cache)).toBe(folder);
    expect(requests).toBe(before);
  });

  test.each([
    ['has another checksum', () => ({ ...release, checksum: '0'.repeat(128) }), /has the sha512 checksum \w+, not 0+$/],
    ['is missing', () => at('/gone'), /\/gone: HTTP 404/],
    ['is cut short', () => at('/cut-short'), /Could not download .*cut-short/],
  ])('an archive that %s is refused and leaves nothing in the cache', async (_, broken, message) => {
    const cache = newFolder();
    await expect(downloadRelease(broken(), cache)).rejects.toThrow(message);
    expect(readdirSync(join(cache, 'releases'))).toEqual([]);
  });

  test('two labs that download at once both get the programs', async () => {
    const cache = newFolder();
    const [first, second] = await Promise.all([downloadRelease(release, cache), downloadRelease(release, cache)]);
    expect(second).toBe(first);
    expect(readdirSync(join(cache, 'releases'))).toHaveLength(1);
  });
});

describe('installed binaries', () => {
  const all = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl'];

  test('KUBEBUILDER_ASSETS comes first, and the PATH supplies what it lacks', async () => {
    const assets = withPrograms(newFolder(), ['etcd', 'kube-apiserver', 'kubectl']);
    const path = withPrograms(newFolder(), all);
    expect(await installedBinaries(undefined, { KUBEBUILDER_ASSETS: assets, PATH: path })).toMatchObject({
      apiServer: join(assets, 'kube-apiserver'),
      controllerManager: join(path, 'kube-controller-manager'),
    });
  });

  test('a kubectl without the servers is not used', async () => {
    expect(await installedBinaries(undefined, { PATH: withPrograms(newFolder(), ['kubectl']) })).toBeUndefined();
  });

  test('they are used for a requested version only if they are that version', async () => {
    const env = { PATH: withPrograms(newFolder(), all, 'Kubernetes v1.34.1') };
    expect(await installedBinaries('1.34', env)).toBeDefined();
    expect(await installedBinaries('1.30', env)).toBeUndefined();
  });
});
