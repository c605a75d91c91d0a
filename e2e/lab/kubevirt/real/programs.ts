import { get } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { objectPath, serviceAccounts } from '@site-recovery/kube';
import { Child } from '../../child.ts';
import { writeKubeconfig, writePrivateFile } from '../../control-plane/credentials.ts';
import { freePort, LOCALHOST } from '../../network/loopback.ts';
import { waitFor } from '../../wait-for.ts';
import { KUBEVIRT_NAMESPACE, type AccountName } from '../account.ts';
import { serveJson } from '../json-server.ts';
import type { KubeVirtParts } from '../kubevirt.ts';
import { askGuestAgent } from '../node/guest-agents.ts';
import type { Handler } from '../node/handler.ts';
import { kubevirtFolder, type REAL_PROGRAMS } from './folder.ts';
import { announceHandler, prepareCluster } from './setup.ts';

const TOKEN_SECONDS = 30 * 86_400;

interface Program {
  name: (typeof REAL_PROGRAMS)[number];
  account: AccountName;
  flags: string[];
  /** Answers 200 once it does its work, and not that it is still to become the leader. */
  readyPath: string;
}

/** KubeVirt's own virt-api and virt-controller, as local processes. The lab's one certificate serves every purpose. */
export class RealKubeVirt {
  private readonly directory: string;

  constructor(
    private readonly parts: KubeVirtParts,
    private readonly handler: Handler,
  ) {
    this.directory = join(parts.scratch, `${parts.view.name}-kubevirt`);
  }

  /** Resolves to virt-api's port. */
  async start(): Promise<number> {
    const { view, serving, machines } = this.parts;
    await prepareCluster(view.client, serving.cert);
    const nodes = machines.nodes.filter(({ site }) => site === view.name);
    await Promise.all(nodes.map(({ name }) => announceHandler(view.client, name)));
    const handlerPort = await serveJson(serving, (call) => askGuestAgent(this.handler, call));
    const cert = writePrivateFile(join(this.directory, 'tls.crt'), serving.cert);
    const key = writePrivateFile(join(this.directory, 'tls.key'), serving.key);
    const keyPair = (use: string): string[] => [`--${use}-cert-file=${cert}`, `--${use}-key-file=${key}`];
    const [apiPort] = await Promise.all([
      this.run({
        name: 'virt-api',
        account: 'kubevirt-apiserver',
        flags: [
          ...keyPair('tls'),
          ...keyPair('handler'),
          `--console-server-port=${handlerPort}`,
          '--externally-managed',
        ],
        readyPath: '/apis/subresources.kubevirt.io/v1/healthz',
      }),
      this.run({
        name: 'virt-controller',
        account: 'kubevirt-controller',
        flags: [
          ...keyPair('prom'),
          '--launcher-image=lab.invalid/virt-launcher',
          `--ephemeral-disk-dir=${join(this.directory, 'ephemeral')}`,
          // A busy machine, or an API server that restarts, must not cost it the lease.
          '--leader-elect-lease-duration=10m',
          '--leader-elect-renew-deadline=9m',
          '--leader-elect-retry-period=30s',
        ],
        readyPath: '/leader',
      }),
    ]);
    return apiPort;
  }

  private async run({ name, account, flags, readyPath }: Program): Promise<number> {
    const { view, plane, logs } = this.parts;
    const path = objectPath(serviceAccounts, { namespace: KUBEVIRT_NAMESPACE, name: account });
    const { status } = await view.client.request<{ status: { token: string } }>('POST', `${path}/token`, {
      body: { spec: { expirationSeconds: TOKEN_SECONDS } },
    });
    const access = { ...plane.access('standIn'), token: status.token };
    const kubeconfig = writeKubeconfig(join(this.directory, `${name}.kubeconfig`), access);
    const port = await freePort();
    // Both listen on every address unless told otherwise.
    const common = [`--kubeconfig=${kubeconfig}`, `--listen=${LOCALHOST}`, `--port=${port}`];
    const env = { ...process.env, TMPDIR: this.directory, GOGC: '300', SIDECAR_SHIM_IMAGE: 'lab.invalid/sidecar-shim' };
    const log = join(logs, `${view.name}.${name}.log`);
    const child = new Child(join(kubevirtFolder(), name), [...common, ...flags], log, env);
    const isSettled = async (): Promise<boolean> => !child.running || this.answers(port, readyPath);
    await child.whileRunning(waitFor(`${name} on ${view.name}`, isSettled));
    return port;
  }

  private answers(port: number, path: string): Promise<boolean> {
    return new Promise((resolve, reject) => {
      const request = get({ host: LOCALHOST, port, path, ca: this.parts.serving.cert }, (response) =>
        resolve(text(response).then((body) => response.statusCode === 200 && !/"leader":\s*"false"/.test(body))),
      );
      request.on('error', reject);
    });
  }
}
