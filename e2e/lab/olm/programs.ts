import { resolve } from 'node:path';
import { findExecutable } from '../binaries/cache.ts';
import { CHECKOUT } from '../layout.ts';

const PROGRAMS = ['olm', 'catalog'];

/** The folder that LAB_OLM names. Throws unless it has both of OLM's programs. */
export function olmFolder(setting = process.env.LAB_OLM): string {
  if (!setting) throw new Error(`LAB_OLM is not set: it names a folder with OLM's programs ${PROGRAMS.join(' and ')}`);
  const folder = resolve(CHECKOUT, setting);
  const missing = PROGRAMS.filter((program) => !findExecutable(program, folder));
  if (missing.length > 0) throw new Error(`LAB_OLM names ${folder}, which has no executable ${missing.join(' or ')}`);
  return folder;
}
