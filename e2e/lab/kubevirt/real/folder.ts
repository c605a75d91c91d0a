import { accessSync, constants } from 'node:fs';
import { join, resolve } from 'node:path';
import { CHECKOUT } from '../../layout.ts';

export const REAL_PROGRAMS = ['virt-api', 'virt-controller'] as const;

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** The folder that LAB_KUBEVIRT names. Throws, and says what is missing, unless both programs are in it. */
export function kubevirtFolder(setting = process.env.LAB_KUBEVIRT): string {
  if (!setting) throw new Error(`Set LAB_KUBEVIRT to a folder with KubeVirt's ${REAL_PROGRAMS.join(' and ')}`);
  const folder = resolve(CHECKOUT, setting);
  const missing = REAL_PROGRAMS.filter((program) => !isExecutable(join(folder, program)));
  if (missing.length > 0)
    throw new Error(`LAB_KUBEVIRT names ${folder}, which has no executable ${missing.join(' or ')}`);
  return folder;
}
