import { existsSync, readdirSync, rmdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { frontendDevicePath } from '@site-recovery/api';
import { output } from '../../lab/commands.ts';
import { waitFor } from '../../lab/wait-for.ts';

const CGROUP_ROOT = '/sys/fs/cgroup';

export const FRONTEND_LINKS = dirname(frontendDevicePath('uid', 0));

const foldersIn = (parent: string): string[] =>
  readdirSync(parent, { withFileTypes: true })
    .filter((entry) => entry.isDirectory())
    .map(({ name }) => join(parent, name));

/** Children first. Under cgroup v1 there is one tree for each controller. */
const containerCgroups = (): string[] =>
  [CGROUP_ROOT, ...foldersIn(CGROUP_ROOT)]
    .map((hierarchy) => join(hierarchy, 'k8s.io'))
    .filter((parent) => existsSync(parent))
    .flatMap((parent) => [...foldersIn(parent), parent]);

/** Kubelet holds a mapped block volume open through a second loop device, on top of ours. */
async function detachLoopsOver(file: string): Promise<void> {
  const devices = await output('losetup', ['--associated', file, '--output', 'NAME', '--noheadings']);
  for (const device of devices.match(/\S+/g) ?? []) {
    await detachLoopsOver(device);
    await output('losetup', ['--detach', device]);
  }
}

/**
 * Loop devices, cgroups and mount points outlive the namespaces that made them.
 * Returns a function that removes those over files in `disks`, and the folders that do not exist yet.
 */
export function recordLeftovers(disks: string): () => Promise<void> {
  const folders = (): string[] => [...containerCgroups(), FRONTEND_LINKS].filter((folder) => existsSync(folder));
  const before = new Set(folders());
  return async () => {
    await waitFor("the containers' cgroups to empty", () => {
      for (const folder of folders()) if (!before.has(folder)) rmdirSync(folder);
      return true;
    });
    for (const file of readdirSync(disks, { recursive: true, encoding: 'utf8' }))
      await detachLoopsOver(join(disks, file));
  };
}
