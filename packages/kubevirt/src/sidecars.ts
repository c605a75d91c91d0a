import type { VirtualMachine } from './types.ts';

const HOOK_SIDECARS = 'hooks.kubevirt.io/hookSidecars';

/** KubeVirt's JSON parser takes a key in any case. */
function fieldOf(value: unknown, key: string): unknown {
  const entries = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return entries.findLast(([candidate]) => candidate.toLowerCase() === key.toLowerCase())?.[1];
}

function sidecarsOf({ spec }: VirtualMachine): unknown[] {
  try {
    return [JSON.parse(spec.template.metadata?.annotations?.[HOOK_SIDECARS] ?? '[]') as unknown].flat();
  } catch {
    // KubeVirt starts such a VM on neither site, and says why itself.
    return [];
  }
}

/** The names of the ConfigMaps, or of the claims, that the VM's hook sidecars mount. */
export const sidecarNeedsOf = (vm: VirtualMachine, source: 'configMap' | 'pvc'): string[] =>
  sidecarsOf(vm)
    .map((sidecar) => fieldOf(fieldOf(sidecar, source), 'name'))
    .filter((name) => typeof name === 'string');
