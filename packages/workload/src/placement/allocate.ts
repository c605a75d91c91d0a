import type { Placement } from '@site-recovery/api';

export interface PortRange {
  first: number;
  last: number;
}

/** Leaves the low minors to any other user of DRBD on the node. */
const FIRST_MINOR = 1000;

export function parsePortRange(text: string): PortRange {
  const [, first, last] = /^(\d+)-(\d+)$/.exec(text.trim()) ?? [];
  if (!first || !last) throw new Error(`PORT_RANGE must look like 7000-8999, not ${JSON.stringify(text)}`);
  return { first: Number(first), last: Number(last) };
}

function lowestFree(taken: Set<number>, from: number): number {
  let candidate = from;
  while (taken.has(candidate)) candidate++;
  return candidate;
}

export function freePort(neighbours: readonly Placement[], { first, last }: PortRange): number | undefined {
  const port = lowestFree(new Set(neighbours.map(({ port }) => port)), first);
  return port <= last ? port : undefined;
}

/** Hands out minors that none of the node's placements has. */
export function minorSource(neighbours: readonly Placement[]): () => number {
  const taken = new Set(neighbours.flatMap(({ volumes }) => volumes.map(({ minor }) => minor)));
  return () => {
    const minor = lowestFree(taken, FIRST_MINOR);
    taken.add(minor);
    return minor;
  };
}
