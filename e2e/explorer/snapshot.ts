// Copying a world, and telling whether two are in the same state.
import { createHash } from 'node:crypto';
import type { World } from './world.ts';

/** Never changed once made, so they are shared, and spelled out only once. */
const IMMUTABLE = new Set(['decisions', 'spec', 'report', 'placement', 'record', 'cachedRecord', 'memory']);
/** No decision and no promise depends on these, or `writesOf` stands in for them. */
const IGNORED = new Set(['decisions', 'say', 'trace', 'clock', 'uuidSeed', 'writes', 'blocks', 'inFlight']);
/** DRBD gives the smallest UUIDs a meaning. Of the others, only which are equal matters, and their lowest bit. */
const LAST_SPECIAL_UUID = 5n;

export function copyOf<T>(value: T, copies = new Map<unknown, unknown>()): T {
  if (typeof value !== 'object' || value === null) return value;
  if (copies.has(value)) return copies.get(value) as T;
  const keep = <Copy>(copy: Copy): Copy => (copies.set(value, copy), copy);
  if (value instanceof Set) return keep(new Set(value)) as T;
  if (value instanceof Map) {
    const map = keep(new Map<unknown, unknown>());
    for (const [key, item] of value) map.set(key, copyOf(item, copies));
    return map as T;
  }
  if (Array.isArray(value)) return keep(value.map((item: unknown) => copyOf(item, copies))) as T;
  const copy = keep(Object.assign(Object.create(Object.getPrototypeOf(value) as object) as object, value)) as T;
  for (const key in value) if (!IMMUTABLE.has(key)) copy[key] = copyOf(value[key], copies);
  return copy;
}

/** Offers are spelled apart, since only which of them are equal matters. So a step that repeats makes no new state. */
const SPELLED_APART = new Set(['staleSince', 'counter', 'offer', 'echo']);
const spellings = new WeakMap<object, string>();

function spellOnce(value: object): string {
  const known = spellings.get(value);
  if (known) return known;
  const text = JSON.stringify(value, (key, item: unknown) =>
    SPELLED_APART.has(key) ? undefined : key === 'outOfSyncBytes' ? item !== 0 : item,
  );
  const spelling = createHash('md5').update(text).digest('base64');
  spellings.set(value, spelling);
  return spelling;
}

type Offering = { nonce?: string; counter?: number; offer?: string; echo?: string; peer?: Offering };

const offersIn = ({ nonce, counter, offer, echo, peer }: Offering): (string | undefined)[] => [
  nonce ? `${nonce}-${counter}` : offer,
  echo,
  peer?.offer,
  peer?.echo,
];

/** Two writes that are in the same places are as good as one, which keeps a VM that writes from making states for ever. */
function writesOf({ both, writes }: World): string {
  const places: { has(block: number): boolean; keys(): Iterable<number> }[] = both.flatMap(({ machine }) => [
    ...[...machine.disks.values()].flatMap(({ data, meta }) => [
      data.blocks,
      meta.metadata?.bitmap.blocks ?? new Set<number>(),
    ]),
    ...machine.devices.map(({ inFlight }) => inFlight),
  ]);
  places.push(...writes.promised);
  const blocks = new Set(places.flatMap((place) => [...place.keys()]));
  const kinds = new Set([...blocks].map((block) => places.map((place) => Number(place.has(block))).join('')));
  return [...kinds].sort().join() + writes.summary;
}

export function hashOf(world: World): string {
  const parts = [writesOf(world)];
  const seen = new Map<unknown, number>();
  const uuids = new Map<bigint, number>();

  const offers: (string | undefined)[] = [undefined];
  const spellOffer = (offer: string | undefined): string =>
    String(offers.includes(offer) ? offers.indexOf(offer) : offers.push(offer) - 1);

  function spellUuid(uuid: bigint): string {
    if (uuid <= LAST_SPECIAL_UUID) return String(uuid);
    if (!uuids.has(uuid >> 1n)) uuids.set(uuid >> 1n, uuids.size);
    return `u${uuids.get(uuid >> 1n)}.${uuid & 1n}`;
  }

  function spell(value: unknown): unknown {
    if (typeof value === 'bigint') return parts.push(spellUuid(value));
    if (typeof value !== 'object' || value === null) return parts.push(String(value));
    if (seen.has(value)) return parts.push(`#${seen.get(value)}`);
    seen.set(value, seen.size);
    const entries = value instanceof Map || value instanceof Set ? [...value.entries()] : Object.entries(value);
    for (const [key, item] of entries as [string, unknown][]) {
      if (item === undefined || IGNORED.has(key)) continue;
      parts.push(key);
      if (IMMUTABLE.has(key)) parts.push(spellOnce(item as object), ...offersIn(item as Offering).map(spellOffer));
      else spell(item);
    }
    return parts.push(';');
  }

  spell(world);
  return createHash('md5').update(parts.join()).digest('base64');
}
