import type { Slot } from './paths.ts';

/**
 * Which slot a new user of the TPM and EFI state gets. `current` finds that out, and may write to both slots.
 * `mounted` only looks, since the user has it mounted already. `beside` formats the other one, for a migration's target.
 */
export type SlotChoice = 'current' | 'mounted' | { beside: Slot } | Slot;

export type AccessOperation =
  /** Makes the device, or gives it another source or size while it is open, and links it. */
  | { do: 'pointAtCopy'; volume: number; sizeBytes: number; slot?: SlotChoice }
  | { do: 'pointAtImport'; volume: number; sizeBytes: number; visit: string }
  /** The kernel refuses while it is open. */
  | { do: 'closeDevice'; volume: number }
  /** Fails all of its I/O for good, and frees its name. */
  | { do: 'abandonDevice'; volume: number }
  | { do: 'startImport'; visit: string; address: string }
  | { do: 'dropImport'; visit: string }
  /** Adds the volume, or announces its new size. */
  | { do: 'exportVolume'; visit: string; volume: number; sizeBytes: number; slot?: SlotChoice }
  | { do: 'startExport'; visit: string }
  /** Never waits for I/O. */
  | { do: 'stopExport'; visit: string }
  /** These two wait for the I/O that is under way. */
  | { do: 'withdrawVolume'; visit: string; volume: number }
  | { do: 'removeExport'; visit: string }
  | { do: 'settleSlots'; keep: Slot }
  | { do: 'removeSlots' };

const OPERATIONS: ReadonlySet<string> = new Set<AccessOperation['do']>([
  ...(['pointAtCopy', 'pointAtImport', 'closeDevice', 'abandonDevice', 'startImport', 'dropImport'] as const),
  ...(['exportVolume', 'startExport', 'stopExport', 'withdrawVolume', 'removeExport'] as const),
  ...(['settleSlots', 'removeSlots'] as const),
]);

export const isAccessOperation = (operation: { do: string }): operation is AccessOperation =>
  OPERATIONS.has(operation.do);
