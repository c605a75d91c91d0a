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
    // The machine's own package lists may be missing or old, and only root can refresh those.
    const apt = join(draft, 'apt');
    await mkdir(join(apt, 'partial'), { recursive: true });
    const options = ['-o', `Dir::State::Lists=${apt}`, '-o', `Dir::Cache=${apt}`];
    for (const args of [['update'], ['download', debianPackage]]) {
      await output('apt-get', [...options, ...args], { cwd: apt, timeoutMs: 900_000 });
    }
    for (const file of (await readdir(apt)).filter((name) => name.endsWith('.deb'))) {
      await output('dpkg-deb', ['--extract', join(apt, file), draft]);
    }
    await rm(apt, { recursive: true });
  });
  return join(folder, 'usr/bin', program);
}
