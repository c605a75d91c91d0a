// An earlier release's programs and manifests, built from git history and kept in the cache.
import { cp, mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheDirectory, installOnce } from './binaries/cache.ts';
import { output, run } from './commands.ts';
import { CHECKOUT } from './layout.ts';
import { LAB_IMAGE } from './options.ts';

const BUILD_TIMEOUT_MS = 15 * 60_000;

const PRINT_INSTALL = `
  import { DEFAULT_SETTINGS, operatorInstall } from '@site-recovery/manifests';
  console.log(JSON.stringify(operatorInstall({ ...DEFAULT_SETTINGS, image: process.env.IMAGE })));`;

/** A pod runs the programs of its image, so old and new ones run side by side while they roll. */
export const imageOfRelease = (commit: string): string => `${LAB_IMAGE}-${commit}`;

export const releaseOfImage = (image = ''): string | undefined =>
  image.startsWith(imageOfRelease('')) ? image.slice(imageOfRelease('').length) : undefined;

const folderOf = (commit: string): string => join(cacheDirectory(), 'releases', commit);

export const releasedProgram = (commit: string, program: string): string =>
  join(folderOf(commit), program === 'agent' ? 'lab-agent.mjs' : `${program}.mjs`);

export const releasedInstall = (commit: string): string => join(folderOf(commit), 'install.json');

async function build(commit: string, draft: string): Promise<void> {
  const [source, archive] = [`${draft}-source`, `${draft}.tar`];
  await Promise.all([mkdir(draft), mkdir(source)]);
  await output('git', ['archive', `--output=${archive}`, commit], { cwd: CHECKOUT });
  await output('tar', ['-xf', archive, '-C', source]);
  await output('npm', ['run', '-s', 'build'], { cwd: source, timeoutMs: BUILD_TIMEOUT_MS });
  const built = ['operator', 'manager', 'workload', 'tsrctl'].map((name) => join('packages', name));
  for (const folder of [...built, 'e2e']) await cp(join(source, folder, 'dist'), draft, { recursive: true });
  const print = ['--import=tsx', '--input-type=module', '--eval', PRINT_INSTALL];
  const install = await output(process.execPath, print, { cwd: source, env: { IMAGE: imageOfRelease(commit) } });
  await writeFile(join(draft, 'install.json'), install);
}

/** Resolves to the commit's full name. */
export async function buildRelease(revision: string): Promise<string> {
  const args = ['rev-parse', '--verify', '--quiet', '--end-of-options', `${revision}^{commit}`];
  const commit = (await run('git', args, { cwd: CHECKOUT })).stdout.trim();
  if (!commit)
    throw new Error(`This checkout's git history has no commit ${revision}. A shallow clone lacks old ones.`);
  await installOnce(folderOf(commit), (draft) => build(commit, draft));
  return commit;
}
