/** The UUIDs by which two copies tell who is ahead. They are kept without the low bit, which only shows the role. */
export interface Generations {
  current: bigint;
  /** The generation that the bitmap counts from, or 0. */
  bitmap: bigint;
  history: [bigint, bigint];
}

export type Verdict = { kind: 'same' | 'split-brain' | 'unrelated' } | { kind: 'ahead' | 'behind'; full: boolean };

export const JUST_CREATED = 4n;

export function freshGenerations(): Generations {
  return { current: JUST_CREATED, bitmap: 0n, history: [0n, 0n] };
}

export function nextUuid(source: { uuidSeed: bigint }): bigint {
  source.uuidSeed = BigInt.asUintN(64, source.uuidSeed + 0x9e3779b97f4a7c16n);
  return source.uuidSeed & ~1n;
}

export function startGeneration(generations: Generations, uuid: bigint): void {
  generations.bitmap = generations.current;
  generations.current = uuid;
}

export function replaceBitmapUuid(generations: Generations, uuid: bigint): void {
  if (generations.bitmap !== 0n) generations.history = [generations.bitmap, generations.history[0]];
  generations.bitmap = uuid;
}

/** Where `own` stands against `peer`. */
export function compareGenerations(own: Generations, peer: Generations): Verdict {
  if (own.current === peer.current) {
    if ((own.bitmap === 0n) === (peer.bitmap === 0n)) return { kind: 'same' };
    return { kind: own.bitmap === 0n ? 'behind' : 'ahead', full: false };
  }
  if (own.current === JUST_CREATED) return { kind: 'behind', full: true };
  if (peer.current === JUST_CREATED) return { kind: 'ahead', full: true };
  if (own.current === peer.bitmap) return { kind: 'behind', full: false };
  if (peer.history.includes(own.current)) return { kind: 'behind', full: true };
  if (own.bitmap === peer.current) return { kind: 'ahead', full: false };
  if (own.history.includes(peer.current)) return { kind: 'ahead', full: true };
  const sharedPast =
    (own.bitmap !== 0n && own.bitmap === peer.bitmap) || own.history.some((uuid) => peer.history.includes(uuid));
  return { kind: sharedPast ? 'split-brain' : 'unrelated' };
}
