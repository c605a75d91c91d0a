/** How to reach an API server, in a kubeconfig's own field names. Nothing in it refers to a file. */
export interface ClusterAddress {
  server: string;
  'certificate-authority-data'?: string;
  'tls-server-name'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'proxy-url'?: string;
}

export interface InlineUser {
  token?: string;
  'client-certificate-data'?: string;
  'client-key-data'?: string;
}

/** A self-contained kubeconfig with one context. It is JSON, which every reader of kubeconfigs takes. */
export function kubeconfigOf(cluster: ClusterAddress, user: InlineUser): string {
  const name = 'site';
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  };
  return JSON.stringify(kubeconfig, undefined, 2);
}
