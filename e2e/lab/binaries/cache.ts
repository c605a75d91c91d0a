import { accessSync, constants, existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

export function cacheDirectory(env = process.env): string {
  return join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'site-recovery');
}

export function findExecutable(name: string, searchPath = process.env.PATH ?? ''): string | undefined {
  return searchPath
    .split(delimiter)
    .filter(Boolean)
    .map((folder) => join(folder, name))
    .find(isExecutable);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Has `fill` create a folder, which is then moved into place, so that an interrupted install is never used. */
export async function installOnce(folder: string, fill: (draft: string) => Promise<void>): Promise<void> {
  if (existsSync(folder)) return;
  await mkdir(dirname(folder), { recursive: true });
  const scratch = await mkdtemp(`${folder}.partial-`);
  try {
    await fill(join(scratch, 'draft'));
    await rename(join(scratch, 'draft'), folder);
  } catch (error) {
    const anotherInstallWon = existsSync(folder);
    if (!anotherInstallWon) throw error;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
