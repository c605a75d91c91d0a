import { createHash } from 'node:crypto';
import { CUT_TARGETS, PROGRAMS, type CutTarget, type Program } from '../lab/controls.ts';
import type { ClusterName } from '../lab/options.ts';
import type { VmName } from '../lab/sample-vm.ts';

export const NAMESPACE = 'chaos';
export const SITES = ['cluster1', 'cluster2'] as const;
export type Site = (typeof SITES)[number];

const vms = (prefix: string, length: number): VmName[] =>
  Array.from({ length }, (_, index) => ({ namespace: NAMESPACE, name: `${prefix}-${index}` }));

/** Protected throughout, and failed over and drilled. */
export const GROUPS = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'].map((name) => ({ name, members: vms(name, 5) }));
/** Protected and unprotected at random. */
export const LOOSE_VMS = vms('loose', 10);
export const ALL_VMS = [...GROUPS.flatMap(({ members }) => members), ...LOOSE_VMS];

export type Action =
  | { kind: 'protect or unprotect'; vm: VmName }
  | { kind: 'fail over'; group: string; mode: 'planned' | 'unplanned' }
  | { kind: 'drill'; group: string }
  | { kind: 'drain'; site: Site; node: string; forMs: number }
  | { kind: 'crash'; vm: VmName }
  | { kind: 'kill'; program: Program; cluster: ClusterName }
  | { kind: 'restart API server'; cluster: ClusterName }
  | { kind: 'cut'; target: CutTarget; forMs: number };

export type Step = Action & { atMs: number };

/** Every seed has this many of each kind, at random times. */
const MIX: Record<Action['kind'], number> = {
  'protect or unprotect': 6,
  'fail over': 5,
  drill: 1,
  drain: 1,
  crash: 1,
  kill: 3,
  'restart API server': 1,
  cut: 2,
};

/** The seed fixes what is done and when. It cannot fix how the processes interleave. */
export function planOf(seed: number, durationMs: number): Step[] {
  let draws = 0;
  const below = (limit: number): number =>
    createHash('sha256').update(`${seed}/${draws++}`).digest().readUInt32BE() % limit;
  const pick = <T>(choices: readonly T[]): T => choices[below(choices.length)] as T;

  function actionOf(kind: Action['kind']): Action {
    const site = pick(SITES);
    const forMs = 500 + below(durationMs / 2);
    switch (kind) {
      case 'protect or unprotect':
        return { kind, vm: pick(LOOSE_VMS) };
      case 'fail over':
        return { kind, group: pick(GROUPS).name, mode: pick(['planned', 'unplanned'] as const) };
      case 'drill':
        return { kind, group: pick(GROUPS).name };
      case 'drain':
        return { kind, site, node: `${site}-node${1 + below(2)}`, forMs };
      case 'crash':
        return { kind, vm: pick(ALL_VMS) };
      case 'kill': {
        const program = pick(PROGRAMS);
        return { kind, program, cluster: program === 'operator' || program === 'manager' ? 'manager' : site };
      }
      case 'restart API server':
        return { kind, cluster: pick(['manager', ...SITES] as const) };
      case 'cut':
        return { kind, target: pick(CUT_TARGETS), forMs };
    }
  }

  return Object.entries(MIX)
    .flatMap(([kind, count]) => Array<Action['kind']>(count).fill(kind as Action['kind']))
    .map((kind) => ({ atMs: below(durationMs), ...actionOf(kind) }))
    .sort((a, b) => a.atMs - b.atMs);
}
