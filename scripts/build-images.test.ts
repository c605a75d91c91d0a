import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { VERSION } from './packaging/release.ts';

// Prints its arguments, and gives an image's name's hash as its digest.
const ENGINE = `#!${process.execPath}
const args = process.argv.slice(2);
console.error('engine', ...args);
if (args[0] !== 'push') process.exit();
const digest = 'sha256:' + require('node:crypto').hash('sha256', args.at(-1));
if (args.length === 2) console.log('tag: digest: ' + digest + ' size: 1');
else require('node:fs').writeFileSync(args[1].split('=')[1], digest);`;

let folder: string;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'images-'));
  for (const engine of ['podman', 'docker']) writeFileSync(join(folder, engine), ENGINE, { mode: 0o755 });
});
afterEach(() => rmSync(folder, { recursive: true }));

const script = fileURLToPath(new URL('build-images.ts', import.meta.url));
const images = (...args: string[]) =>
  spawnSync(process.execPath, ['--import=tsx', script, `--output=${folder}`, ...args], {
    env: { PATH: folder },
    encoding: 'utf8',
  });
const written = (path: string) => readFileSync(join(folder, 'olm-bundle', path), 'utf8');
const pinned = (name: string) =>
  `mirror.example:5000/dr/${name}@sha256:${createHash('sha256').update(`mirror.example:5000/dr/${name}:${VERSION}`).digest('hex')}`;

test.each(['podman', 'docker'])('with %s, each image refers to the one before by the digest of its push', (engine) => {
  const { status, stderr } = images('--registry=mirror.example:5000/dr/', '--push', `--engine=${engine}`);
  expect([status, stderr.match(/(?<=^engine )\w+/gm)?.join()]).toEqual([0, 'build,push,build,push,build,push']);
  const csv = written('manifests/site-recovery.clusterserviceversion.yaml');
  expect(csv).toContain(`image: ${pinned('site-recovery')}`);
  expect(csv).not.toContain('quay.io');
  expect(written('catalog/site-recovery/catalog.yaml')).toContain(`image: ${pinned('site-recovery-bundle')}`);
  expect(written('install/catalog-source.yaml')).toContain(`image: ${pinned('site-recovery-catalog')}`);
});

test('nothing is pushed unless that is asked for', () => {
  const { stderr } = images('--registry=mirror.example', '--tag=trial');
  expect(stderr.match(/(?<=^engine )\w+/gm)).toEqual(['build', 'build', 'build']);
  expect(written('install/catalog-source.yaml')).toContain('image: mirror.example/site-recovery-catalog:trial');
});

test.each([
  [['--registry=https://mirror.example'], /--registry.*no scheme/],
  [['--registry=mirror.example', '--engine=buildah'], /cannot run buildah.*--engine/],
])('%j fails with its cause', (args, cause) => {
  expect(images(...args)).toMatchObject({ status: 1, stderr: expect.stringMatching(cause) });
});
