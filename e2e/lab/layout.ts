import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { ClusterName } from './options.ts';

// The bundles in e2e/dist are as deep in the checkout as this file is.
export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

export function programBundle(program: string): string {
  return join(CHECKOUT, 'packages', program, 'dist', `${program}.mjs`);
}

export function labBundle(name: 'daemon' | 'agent' | 'cli'): string {
  return join(CHECKOUT, 'e2e', 'dist', `lab-${name}.mjs`);
}

/** Where a lab keeps its files. The lab of `npm run lab` has no name; a scenario's lab is named after its file. */
export class Layout {
  readonly directory: string;
  readonly logs: string;

  constructor(readonly name?: string) {
    this.directory = name ? join(CHECKOUT, '.lab', 'scenarios', name) : join(CHECKOUT, '.lab');
    this.logs = join(CHECKOUT, '.lab', 'logs', name ?? 'lab');
  }

  get record(): string {
    return join(this.directory, 'lab.json');
  }

  get kubectlCache(): string {
    return join(this.directory, 'kubectl-cache');
  }

  kubeconfig(cluster: ClusterName): string {
    return join(this.directory, `${cluster}.kubeconfig`);
  }

  /** Reaches a site as the manager cluster does, over a path that can be cut. */
  routedKubeconfig(cluster: ClusterName): string {
    return join(this.directory, 'routed', `${cluster}.kubeconfig`);
  }

  tool(name: 'kubectl' | 'tsrctl'): string {
    return join(this.directory, 'bin', name);
  }

  log(name: string): string {
    return join(this.logs, `${name}.log`);
  }
}

export function examplePath(file: string): string {
  return join(CHECKOUT, 'docs', 'examples', file);
}
