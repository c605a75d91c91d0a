import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { findExecutable } from '../../lab/binaries/cache.ts';
import { condaPackage, condaTool } from '../../lab/binaries/conda.ts';
import { kubernetesBinaries, type Binaries } from '../../lab/binaries/kubernetes.ts';
import { CHECKOUT } from '../../lab/layout.ts';

const DEBIAN_PROGRAMS = ['containerd', 'ctr', 'runc', 'nft', 'conntrack', 'umoci', 'ip', 'losetup', 'unshare'];
const DEBIAN_PACKAGES = 'containerd runc containernetworking-plugins nftables conntrack umoci iproute2';

export const CNI_PLUGINS = '/usr/lib/cni';

export interface Tools {
  kubernetes: Binaries;
  helm: string;
  /** The Node release line that the Containerfile ships. */
  node: string;
}

/** Fetches what conda-forge has, and names what has to come from Debian. Later calls need no network. */
export async function installTools(): Promise<Tools> {
  const missing = DEBIAN_PROGRAMS.filter((program) => !findExecutable(program));
  if (!findExecutable('ptp', CNI_PLUGINS)) missing.push('the CNI plugins');
  if (missing.length > 0) throw new Error(`Cannot find ${missing.join(', ')}. Run: apt-get install ${DEBIAN_PACKAGES}`);
  if (!findExecutable('micromamba')) throw new Error('Cannot find micromamba, which fetches kubelet, Helm and Node');
  const nodeMajor = /\/node:(\d+)/.exec(readFileSync(join(CHECKOUT, 'Containerfile'), 'utf8'))?.[1];
  return {
    kubernetes: await kubernetesBinaries(),
    helm: await condaTool('helm', 'kubernetes-helm'),
    node: join(await condaPackage(`nodejs=${nodeMajor}`), 'node'),
  };
}
