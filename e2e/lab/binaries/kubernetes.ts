import { delimiter, join } from 'node:path';
import { output } from '../commands.ts';
import { KUBERNETES_VERSIONS, type KubernetesVersion } from '../options.ts';
import { cacheDirectory, findExecutable } from './cache.ts';
import { condaPackage } from './conda.ts';
import { downloadRelease } from './download.ts';
import { officialReleases } from './releases.ts';

export interface Binaries {
  etcd: string;
  apiServer: string;
  controllerManager: string;
  kubectl: string;
}

const CONDA_VERSIONS: Record<KubernetesVersion, string> = { '1.30': '1.30.3', '1.34': '1.34.3' };
const DEFAULT_VERSION = '1.34';

/** Takes what is installed, else conda-forge's builds, else the official releases. */
export async function kubernetesBinaries(requested?: KubernetesVersion): Promise<Binaries> {
  const version = requested ?? versionFromEnvironment();
  const installed = await installedBinaries(version);
  if (installed) return installed;
  const install = findExecutable('micromamba') ? fromConda : fromOfficialReleases;
  return install(version ?? DEFAULT_VERSION);
}

function versionFromEnvironment(): KubernetesVersion | undefined {
  const value = process.env.LAB_KUBERNETES;
  const version = KUBERNETES_VERSIONS.find((known) => known === value);
  if (value && !version) throw new Error(`LAB_KUBERNETES is ${value}; use ${KUBERNETES_VERSIONS.join(' or ')}`);
  return version;
}

export async function installedBinaries(version?: KubernetesVersion, env = process.env): Promise<Binaries | undefined> {
  const searchPath = [env.KUBEBUILDER_ASSETS, env.PATH].join(delimiter);
  const [etcd, apiServer, controllerManager, kubectl] = [
    'etcd',
    'kube-apiserver',
    'kube-controller-manager',
    'kubectl',
  ].map((name) => findExecutable(name, searchPath));
  if (!etcd || !apiServer || !controllerManager || !kubectl) return undefined;
  if (version && !(await output(apiServer, ['--version'])).includes(`v${version}.`)) return undefined;
  return { etcd, apiServer, controllerManager, kubectl };
}

async function fromConda(version: KubernetesVersion): Promise<Binaries> {
  // One at a time, since micromamba locks its package cache.
  const etcd = await condaPackage('etcd');
  const server = await condaPackage(`kubernetes-server=${CONDA_VERSIONS[version]}`);
  const client = await condaPackage(`kubernetes-client=${CONDA_VERSIONS[DEFAULT_VERSION]}`);
  return inFolders(etcd, server, client);
}

async function fromOfficialReleases(version: KubernetesVersion): Promise<Binaries> {
  const releases = officialReleases(version);
  const cache = cacheDirectory();
  console.error(`Taking etcd and Kubernetes ${version} from their official releases, which are kept in ${cache}`);
  const [etcd, kubernetes] = await Promise.all([
    downloadRelease(releases.etcd, cache),
    downloadRelease(releases.kubernetes, cache),
  ]);
  return inFolders(etcd, kubernetes, kubernetes);
}

function inFolders(etcd: string, server: string, client: string): Binaries {
  return {
    etcd: join(etcd, 'etcd'),
    apiServer: join(server, 'kube-apiserver'),
    controllerManager: join(server, 'kube-controller-manager'),
    kubectl: join(client, 'kubectl'),
  };
}
