import type { Visit } from '@site-recovery/api';
import { changed, type Change } from '../cases.fixture.ts';
import { AT_REST, SIZE } from '../copy/facts.fixture.ts';
import type { Facts } from '../copy/situation.ts';
import type { Export, FrontendDevice, Slot } from './paths.ts';

export const HERE: Visit = { id: 'near', node: 'a', tenure: 'now' };
export const THERE: Visit = { id: 'far', node: 'b', tenure: 'now' };

export const device = (number: number, more: Partial<FrontendDevice> = {}): FrontendDevice => ({
  ...{ number, source: 'copy', sizeBytes: SIZE, isOpen: false, isLinked: true, isBroken: false },
  ...more,
});

export const exported = (more: Partial<Export> = {}): Export => ({
  ...{ visit: THERE.id, isListening: true, volumes: [0, 1].map((number) => ({ number, sizeBytes: SIZE })) },
  ...more,
});

/** The active copy on node a, with its devices made, and no VM on another node. */
export const HOSTING: Facts = changed(AT_REST, {
  memory: { tenure: 'now' },
  access: { node: 'a', paths: { devices: [device(0), device(1)], exports: [], imports: [], slotsAreSettled: true } },
});

export const paths = (change: Change): Change => ({ access: { paths: change } });
export const visits = (...all: Visit[]): Change => ({ access: { visits: all } });
export const devices = (...all: FrontendDevice[]): Change => paths({ devices: all });
export const exports = (...all: Export[]): Change => paths({ exports: all });

/** The VM runs on node b. */
export const AWAY = [visits(THERE), devices(), exports(exported())];
export const OPEN = devices(device(0), device(1, { isOpen: true }));

export const SLOT_BYTES = SIZE / 2;
/** The second volume has two slots, and this node has a device on one of them, or on none. */
export const slotted = (slot?: Slot): Change[] => [
  { spec: { volumes: { 1: { slotBytes: SLOT_BYTES } } } },
  paths({ slotted: 1 }),
  devices(device(0), ...(slot === undefined ? [] : [device(1, { slot, sizeBytes: SLOT_BYTES })])),
];
export const exportedSlot = (slot: Slot, more?: Partial<Export>): Export =>
  exported({
    volumes: [
      { number: 0, sizeBytes: SIZE },
      { number: 1, slot, sizeBytes: SLOT_BYTES },
    ],
    ...more,
  });
