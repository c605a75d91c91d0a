// The package's index would pull in its informers, WebSocket and tar code.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

export { KubeConfig };

/** Loading can read local files and using can run programs: check a kubeconfig from someone else first. */
export function kubeConfigFromString(text: string): KubeConfig {
  const config = new KubeConfig();
  config.loadFromString(text);
  return config;
}

export function kubeConfigFromFile(path: string): KubeConfig {
  const config = new KubeConfig();
  config.loadFromFile(path);
  return config;
}

/** The file named by KUBECONFIG, or else the pod's ServiceAccount. */
export function kubeConfigFromEnvironment(): KubeConfig {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  if (KUBECONFIG) return kubeConfigFromFile(KUBECONFIG);
  if (!KUBERNETES_SERVICE_HOST) throw new Error('not running in a pod, and KUBECONFIG is not set');
  const config = new KubeConfig();
  config.loadFromCluster();
  return config;
}
