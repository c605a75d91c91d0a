// What an agent reads of the ways that lead from a VM to its copy.
import type { Visit } from '@site-recovery/api';

/** One of the two file systems in a volume of TPM and EFI state. */
export type Slot = 0 | 1;

/** The device-mapper device that a frontend's link leads to. */
export interface FrontendDevice {
  number: number;
  /** The visit that it was made for, if it began on an import. */
  visit?: string;
  /** An import that has gone leaves nothing, and I/O waits. */
  source: 'copy' | 'import' | 'nothing';
  slot?: Slot;
  sizeBytes: number;
  isOpen: boolean;
  isLinked: boolean;
  /** An I/O error has made the kernel give up on its source. */
  isBroken: boolean;
}

export interface Export {
  visit: string;
  /** Once it is not, no write is answered, but some may still be on their way to the disk. */
  isListening: boolean;
  /** `sizeBytes` is what the other node has been told, and 0 for a volume that is half added. */
  volumes: { number: number; slot?: Slot; sizeBytes: number }[];
}

export interface Import {
  visit: string;
  address: string;
  volumes: { number: number; sizeBytes: number }[];
}

export interface Paths {
  devices: FrontendDevice[];
  exports: Export[];
  imports: Import[];
  /** The volume that has devices for its slots. */
  slotted?: number;
  /** No slot is older than the one in use. False where that is not known. */
  slotsAreSettled: boolean;
}

/** What every node knows that has a part in the VM's way to its disks. */
export interface Access {
  node: string;
  visits: Visit[] | undefined;
  successor?: string;
  paths: Paths;
}

export const liveVisits = ({ visits = [] }: Pick<Access, 'visits'>, tenure: string | undefined): Visit[] =>
  visits.filter((visit) => !visit.ended && visit.tenure === tenure);
