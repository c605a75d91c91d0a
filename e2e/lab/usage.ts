import { relative } from 'node:path';
import { CHECKOUT, type Layout } from './layout.ts';

export function usage({ directory }: Layout): string {
  const folder = relative(CHECKOUT, directory);
  return [
    'The lab is up. To use it, from the top of the checkout:',
    `  export PATH="$PWD/${folder}/bin:$PATH" KUBECONFIG="$PWD/${folder}/manager.kubeconfig"`,
    `The sites' kubeconfigs are ${folder}/cluster1.kubeconfig and ${folder}/cluster2.kubeconfig.`,
    'End it with: npm run lab -- down',
  ].join('\n');
}
