// The package's index would pull in its informers, WebSocket and tar code.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

export { KubeConfig };

/** Loading can read local files and using can run programs: check a kubeconfig from someone else first. */
export function kubeConfigFromString(text: string): KubeConfig {
  return load((config) => config.loadFromString(text));
}

export function kubeConfigFromFile(path: string): KubeConfig {
  return load((config) => config.loadFromFile(path));
}

/** The file named by KUBECONFIG, or else the pod's ServiceAccount. */
export function kubeConfigFromEnvironment(): KubeConfig {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST } = process.env;
  if (KUBECONFIG) return kubeConfigFromFile(KUBECONFIG);
  if (!KUBERNETES_SERVICE_HOST) throw new Error('not running in a pod, and KUBECONFIG is not set');
  return load((config) => config.loadFromCluster());
}

function load(fill: (config: KubeConfig) => void): KubeConfig {
  const config = new KubeConfig();
  try {
    fill(config);
    return config;
  } catch (error) {
    // The YAML parser's error quotes the lines around the fault, credentials and all.
    const { mark } = error as { mark?: { line: number } };
    throw mark ? new Error(`the kubeconfig is not valid YAML (line ${mark.line + 1})`) : error;
  }
}
