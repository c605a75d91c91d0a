import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { CommandResult } from '@site-recovery/agent';
import { Child } from '../../lab/child.ts';
import { output, run } from '../../lab/commands.ts';
import { writePrivateFile } from '../../lab/control-plane/credentials.ts';
import { waitFor } from '../../lab/wait-for.ts';
import { POD_CIDR } from './addresses.ts';
import { IMAGE_REPOSITORY, PAUSE_IMAGE } from './images.ts';
import { CNI_PLUGINS } from './tools.ts';

export const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';

const POD_NETWORK = {
  cniVersion: '0.4.0',
  name: 'pods',
  plugins: [{ type: 'ptp', ipam: { type: 'host-local', subnet: POD_CIDR, routes: [{ dst: '0.0.0.0/0' }] } }],
};

const configuration = (networks: string): string => `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = { bin_dir = "${CNI_PLUGINS}", conf_dir = "${networks}" }
`;

/** Resolves once containerd holds the images in the archive. */
export async function startContainerd(directory: string, logFile: string, archive: Promise<string>): Promise<void> {
  const networks = join(directory, 'networks');
  writePrivateFile(join(networks, 'pods.conflist'), JSON.stringify(POD_NETWORK));
  const file = writePrivateFile(join(directory, 'containerd.toml'), configuration(networks));
  const containerd = new Child('containerd', [`--config=${file}`], logFile);
  const listens = waitFor('containerd', () => existsSync(CONTAINERD_SOCKET), { intervalMs: 30 });
  const [images] = await Promise.all([archive, containerd.whileRunning(listens)]);
  await output('ctr', ['--namespace=k8s.io', 'images', 'import', `--base-name=${IMAGE_REPOSITORY}`, images]);
}

/** Runs a command in a running container, by the ID in its pod's status. */
export function runInContainer(containerId: string, command: readonly string[]): Promise<CommandResult> {
  const id = containerId.replace('containerd://', '');
  return run('ctr', ['--namespace=k8s.io', 'tasks', 'exec', `--exec-id=${randomUUID()}`, id, ...command]);
}
