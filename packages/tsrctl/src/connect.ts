import { errorMessage, KubeClient, KubeConfig } from '@site-recovery/kube';

export interface GlobalOptions {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export interface Session {
  client: KubeClient;
  config: KubeConfig;
  namespace: string;
}

/** Finds the cluster and the namespace as kubectl does. */
export function connect({ kubeconfig, context, namespace }: GlobalOptions): Session {
  const source = kubeconfig ?? 'the default kubeconfig';
  const config = new KubeConfig();
  try {
    if (kubeconfig) config.loadFromFile(kubeconfig);
    else config.loadFromDefault();
  } catch (error) {
    // A YAML error goes on to quote the file, which holds credentials.
    throw new Error(`cannot load ${source}: ${errorMessage(error).split('\n')[0]}`);
  }
  if (context) config.setCurrentContext(context);
  const current = config.getContextObject(config.getCurrentContext());
  if (!current) throw new Error(`${source} has no ${context ? `context named ${context}` : 'current context'}`);
  const client = new KubeClient(config, { fieldManager: 'tsrctl' });
  return { client, config, namespace: namespace ?? current.namespace ?? 'default' };
}
