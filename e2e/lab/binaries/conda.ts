import { join } from 'node:path';
import { output } from '../commands.ts';
import { cacheDirectory, findExecutable, installOnce } from './cache.ts';

/** Installs a conda-forge package, such as `etcd` or `openshift-cli=4.20.2`, and resolves to its bin folder. */
export async function condaPackage(spec: string): Promise<string> {
  const prefix = join(cacheDirectory(), 'conda', spec.replace('=', '-'));
  await installOnce(prefix, async (draft) => {
    process.stderr.write(`Installing ${spec} from conda-forge into ${prefix}\n`);
    const args = ['create', '--yes', '--quiet', '--prefix', draft, '--override-channels', '-c', 'conda-forge', spec];
    await output('micromamba', args, { timeoutMs: 900_000 });
  });
  return join(prefix, 'bin');
}

/** Resolves to a program on the PATH, or else to the one in a conda-forge package: `condaTool('helm', 'kubernetes-helm')`. */
export async function condaTool(program: string, spec: string): Promise<string> {
  const installed = findExecutable(program);
  if (installed) return installed;
  if (!findExecutable('micromamba')) {
    throw new Error(`${program} is not on the PATH. Install it, or install micromamba, which can fetch ${spec}.`);
  }
  return join(await condaPackage(spec), program);
}
