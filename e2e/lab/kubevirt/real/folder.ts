import { resolve } from 'node:path';
import { findExecutable } from '../../binaries/cache.ts';
import { CHECKOUT } from '../../layout.ts';

export const REAL_PROGRAMS = ['virt-api', 'virt-controller'] as const;

/** The folder that LAB_KUBEVIRT names. Throws, and says what is missing, unless both programs are in it. */
export function kubevirtFolder(setting = process.env.LAB_KUBEVIRT): string {
  if (!setting) throw new Error(`Set LAB_KUBEVIRT to a folder with KubeVirt's ${REAL_PROGRAMS.join(' and ')}`);
  const folder = resolve(CHECKOUT, setting);
  const missing = REAL_PROGRAMS.filter((program) => !findExecutable(program, folder));
  if (missing.length > 0)
    throw new Error(`LAB_KUBEVIRT names ${folder}, which has no executable ${missing.join(' or ')}`);
  return folder;
}
