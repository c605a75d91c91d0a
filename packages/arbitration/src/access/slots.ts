// A file system can be mounted on one node only, so a migration's target gets a second, which libvirt fills.
import type { Slot } from './paths.ts';

/** For each slot, how many were formatted before it. Undefined where it has no file system. */
export type SlotAges = readonly [number | undefined, number | undefined];

/** What KubeVirt leaves in the file system that a guest has migrated away from. */
export const MIGRATED_MARK = '/meta/migrated';

const LABEL_PREFIX = 'state-';

export const otherSlot = (slot: Slot): Slot => (slot === 0 ? 1 : 0);

export const slotLabel = (number: number): string => `${LABEL_PREFIX}${number}`;

/** Kubelet formats the very first, and gives it no label. */
export const slotNumberOf = (label: string): number => Number(label.replace(LABEL_PREFIX, ''));

/** The earlier file system, which holds the state unless it has the mark and there is a later one. */
export const earlierSlot = ([first, second]: SlotAges): Slot => ((second ?? Infinity) < (first ?? Infinity) ? 1 : 0);

/** `isMarked` is of the earlier one. */
export const currentSlot = (ages: SlotAges, isMarked: boolean): Slot =>
  isMarked && !ages.includes(undefined) ? otherSlot(earlierSlot(ages)) : earlierSlot(ages);
