import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { output } from '../commands.ts';
import { cacheDirectory, findExecutable, installOnce } from './cache.ts';

/** Resolves to a program on the PATH, or else to the one in a Debian package, which is unpacked and needs no root. */
export async function debianTool(program: string, debianPackage: string): Promise<string> {
  const installed = findExecutable(program);
  if (installed) return installed;
  if (!findExecutable('apt-get')) throw new Error(`${program} is not on the PATH. Install it.`);
  const folder = join(cacheDirectory(), 'debian', debianPackage);
  await installOnce(folder, async (draft) => {
    await mkdir(draft);
    await output('apt-get', ['download', debianPackage], { cwd: draft, timeoutMs: 900_000 });
    for (const file of await readdir(draft)) {
      await output('dpkg-deb', ['--extract', file, '.'], { cwd: draft });
      await rm(join(draft, file));
    }
  });
  return join(folder, 'usr/bin', program);
}
