import { originals, type StoredValue } from '@site-recovery/api';
import { isDeepStrictEqual } from 'node:util';
import type { Identity } from './identity.ts';
import type { DataVolumeTemplate, VirtualMachine, Volume } from './types.ts';

/** A name that the zone maps: what the other site calls the thing, and what this one does. */
export interface Renaming {
  there: string;
  here: string;
}

/** What protection replaced in a VM, and what it added. It is kept on the VM, so that it changes with it. */
export interface Original extends StoredValue<typeof originals> {
  volumes: Volume[];
  dataVolumeTemplates: DataVolumeTemplate[];
  pinned: Identity;
  renamedNetworks?: Record<string, Renaming>;
  renamedClasses?: Record<string, Renaming>;
}

export const originalOf = (vm: VirtualMachine): Original | undefined =>
  originals.read(vm.metadata) as Original | undefined;

/** Another order of the same keys is no change, and so causes no write. */
export function saveOriginal(vm: VirtualMachine, original: Original): void {
  const annotations = { ...vm.metadata.annotations, [originals.key]: originals.write(original) };
  if (!isDeepStrictEqual(originals.read({ annotations }), originalOf(vm))) vm.metadata.annotations = annotations;
}
