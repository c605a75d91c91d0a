import { readFile } from 'node:fs/promises';
import { namespaces, secrets, type Secret } from '@site-recovery/kube';
import { kubeconfigOf, type ClusterAddress } from '@site-recovery/manifests';
import { connect, type GlobalOptions, type Session } from '../connect.ts';

export interface CredentialOptions extends GlobalOptions {
  secret: string;
  key: string;
  workloadKubeconfig?: string;
  workloadContext?: string;
  server?: string;
  refreshRbac?: boolean;
}

export function connectToBoth(options: CredentialOptions): { manager: Session; workload: Session } {
  const { kubeconfig, workloadKubeconfig, workloadContext, server } = options;
  if (!workloadKubeconfig && !workloadContext) {
    throw new Error('name the workload cluster with --workload-kubeconfig or --workload-context');
  }
  if (server !== undefined && !(URL.canParse(server) && server.startsWith('https://'))) {
    throw new Error(`--server must be an https:// URL, not ${JSON.stringify(server)}`);
  }
  return {
    manager: connect(options),
    workload: connect({ kubeconfig: workloadKubeconfig ?? kubeconfig, context: workloadContext }),
  };
}

async function addressOf({ config }: Session, token: Secret, server: string | undefined): Promise<ClusterAddress> {
  const cluster = config.getCurrentCluster();
  if (!cluster) throw new Error("the workload cluster's context names no cluster");
  const trusted = cluster.caFile ? await readFile(cluster.caFile, 'base64') : cluster.caData;
  return {
    server: server ?? cluster.server,
    // The zone always verifies the cluster, even if the administrator's own kubeconfig does not.
    'certificate-authority-data': cluster.skipTLSVerify ? token.data?.['ca.crt'] : trusted,
    ...(!server && { 'tls-server-name': cluster.tlsServerName, 'proxy-url': cluster.proxyUrl }),
  };
}

/** Writes the token, as a kubeconfig, into one key of the zone's Secret. Other keys stay as they are. */
export async function storeCredential(
  { manager, workload }: ReturnType<typeof connectToBoth>,
  token: Secret,
  { secret: name, key, server }: CredentialOptions,
): Promise<void> {
  const { client, namespace } = manager;
  const user = { token: Buffer.from(token.data?.token ?? '', 'base64').toString() };
  const kubeconfig = kubeconfigOf(await addressOf(workload, token, server), user);
  const data = { [key]: Buffer.from(kubeconfig).toString('base64') };
  if (await client.get(secrets, { namespace, name })) {
    await client.patch(secrets, { namespace, name }, { data });
  } else {
    const home = { name: namespace };
    if (!(await client.get(namespaces, home))) await client.create(namespaces, { metadata: home });
    await client.create(secrets, { metadata: { namespace, name }, data });
  }
  console.log(`Stored the credential in ${namespace}. Use kubeconfigSecretRef: {name: ${name}, key: ${key}}`);
}
