import { ANNOTATIONS } from '@site-recovery/api';
import { isDeepStrictEqual } from 'node:util';
import type { Identity } from './identity.ts';
import type { DataVolumeTemplate, MatcherField, VirtualMachine, Volume } from './types.ts';

/** A name that the zone maps: what the other site calls the thing, and what this one does. */
export interface Renaming {
  there: string;
  here: string;
}

/** What protection replaced in a VM, and what it added. It is kept on the VM, so that it changes with it. */
export interface Original {
  volumes: Volume[];
  dataVolumeTemplates: DataVolumeTemplate[];
  /** The names of all the VM's templates, where some of them have stayed in its spec. */
  templateOrder?: string[];
  evictionStrategy?: string;
  /** The value of the annotation that invites the descheduler. */
  deschedulerEvict?: string;
  pinned: Identity;
  /** The networks that have another name on this site, by the VM's own name for each. */
  renamedNetworks?: Record<string, Renaming>;
  /** The storage classes that have another name on this site, by the name of the template that uses each. */
  renamedClasses?: Record<string, Renaming>;
  /** The matchers whose `revisionName` is ours. */
  addedRevisions?: MatcherField[];
}

export function originalOf(vm: VirtualMachine): Original | undefined {
  const saved = vm.metadata.annotations?.[ANNOTATIONS.original];
  return saved === undefined ? undefined : (JSON.parse(saved) as Original);
}

/** Another order of the same keys is no change, and so causes no write. */
export function saveOriginal(vm: VirtualMachine, original: Original): void {
  const text = JSON.stringify(original);
  if (isDeepStrictEqual(JSON.parse(text), originalOf(vm))) return;
  vm.metadata.annotations = { ...vm.metadata.annotations, [ANNOTATIONS.original]: text };
}
