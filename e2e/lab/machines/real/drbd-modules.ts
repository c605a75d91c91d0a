// DRBD 9's modules, which are built elsewhere and named by LAB_DRBD_MODULES.
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { DrbdMajor } from '../machines.ts';
import { runTool } from './packages.ts';

const REQUIRED = ['drbd', 'drbd_transport_tcp'];

const chosenFolder = (): string | undefined => process.env.LAB_DRBD_MODULES || undefined;

export const realDrbdMajor = (): DrbdMajor => (chosenFolder() ? 9 : 8);

/** Without the number that orders the kernel's own. */
const nameOf = (path: string): string => basename(path, '.ko').replace(/^\d+-/, '').replaceAll('-', '_');

const modinfo = async (path: string, field: string): Promise<string> =>
  (await runTool('modinfo', ['--field', field, path])).trim();

const kernelOf = async (path: string): Promise<string | undefined> => (await modinfo(path, 'vermagic')).split(' ')[0];

/** What a guest loads, in order: the kernel's modules, with the folder's DRBD in place of the kernel's own. */
export async function guestModules(kernelModules: string[], folder = chosenFolder()): Promise<string[]> {
  if (!folder) return kernelModules;
  const fault = (what: string): Error =>
    new Error(`LAB_DRBD_MODULES is ${folder}, ${what}. Name a folder of DRBD 9 modules, or unset it to run 8.4.`);
  const files = await readdir(folder, { recursive: true }).catch(() => {
    throw fault('which is not a folder');
  });
  const offered = new Map(
    files.filter((file) => file.endsWith('.ko')).map((file) => [nameOf(file), join(folder, file)]),
  );
  const missing = REQUIRED.filter((name) => !offered.has(name));
  if (missing.length > 0) throw fault(`which lacks ${missing.map((name) => `${name}.ko`).join(' and ')}`);

  const plan = kernelModules.filter((path) => !REQUIRED.includes(nameOf(path)));
  const kernel = await kernelOf(plan[0] ?? '');
  const add = async (name: string): Promise<void> => {
    if (plan.some((path) => nameOf(path) === name)) return;
    const path = offered.get(name);
    if (!path) throw fault(`which lacks ${name}.ko, a module that DRBD's depend on`);
    const builtFor = await kernelOf(path).catch(() => {
      throw fault(`whose ${name}.ko is not a kernel module`);
    });
    if (builtFor !== kernel) throw fault(`whose ${name}.ko is for Linux ${builtFor}, while the guests run ${kernel}`);
    const version = await modinfo(path, 'version');
    if (name === 'drbd' && !version.startsWith('9.')) throw fault(`whose drbd.ko is DRBD ${version}`);
    for (const dependency of (await modinfo(path, 'depends')).split(',').filter(Boolean)) await add(nameOf(dependency));
    plan.push(path);
  };
  for (const name of REQUIRED) await add(name);
  return plan;
}

/** The file's name in a guest, where modules are loaded in the order of their names. */
export const guestFileName = (path: string, index: number): string =>
  `${String(index).padStart(2, '0')}-${nameOf(path)}.ko`;
