import type { KubernetesVersion } from '../options.ts';
import type { Release } from './download.ts';

type Architecture = 'amd64' | 'arm64';
type Pin = { version: string } & Record<Architecture, string>;

// SHA-512, from the server binaries in each release's notes.
const KUBERNETES: Record<KubernetesVersion, Pin> = {
  '1.30': {
    version: 'v1.30.0',
    amd64:
      '320c934728b8720b08da5a2d4c95cea111e4bc2efa508a8e48393f45037b0cb3c5331e3ec1f744f83dd57644c6fdd684bdcad9c2fa01108ed2cca6b1046cb821',
    arm64:
      'ddf0c4a47f1cd1ad44e9773b2cf8255c6fb11ef84fa42e73dd9479b9a8b8c94a8dd5ba6581ee3aa152354d9a2fe1ad219ba5289c64aa6b9ddd7ddbca000525d4',
  },
  '1.34': {
    version: 'v1.34.3',
    amd64:
      '6dacc62cf3def4873c680bd308fa88eb0ee857e4ca4e19723921172f7e6d4f7f774ea7742d59fa051807856896affb4fe86e55fc2612e2c3f729e5e10cde3200',
    arm64:
      '788e89509219b22e08ec436bc4ba39ccf47237b78253bdb26b1d2287c22d2edabacb8f2102d657fd259e3c7d2d2b671ba33ca60383beabd480873bcc30773d7b',
  },
};

// SHA-256, as Kubespray pins them.
const ETCD: Pin = {
  version: 'v3.5.21',
  amd64: 'adddda4b06718e68671ffabff2f8cee48488ba61ad82900e639d108f2148501c',
  arm64: '95bf6918623a097c0385b96f139d90248614485e781ec9bee4768dbb6c79c53f',
};

const ARCHITECTURES: Partial<Record<string, Architecture>> = { x64: 'amd64', arm64: 'arm64' };

export function officialReleases(version: KubernetesVersion): { etcd: Release; kubernetes: Release } {
  const architecture = ARCHITECTURES[process.arch];
  if (process.platform !== 'linux' || !architecture) {
    throw new Error(`The lab runs on Linux for x64 or arm64, and this is ${process.platform} for ${process.arch}`);
  }
  const etcdFolder = `etcd-${ETCD.version}-linux-${architecture}`;
  return {
    etcd: {
      url: `https://github.com/etcd-io/etcd/releases/download/${ETCD.version}/${etcdFolder}.tar.gz`,
      algorithm: 'sha256',
      checksum: ETCD[architecture],
      folder: etcdFolder,
      programs: ['etcd'],
    },
    kubernetes: {
      url: `https://dl.k8s.io/${KUBERNETES[version].version}/kubernetes-server-linux-${architecture}.tar.gz`,
      algorithm: 'sha512',
      checksum: KUBERNETES[version][architecture],
      folder: 'kubernetes/server/bin',
      programs: ['kube-apiserver', 'kube-controller-manager', 'kubectl'],
    },
  };
}
