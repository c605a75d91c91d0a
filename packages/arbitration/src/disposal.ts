// The only source of leave to delete a claim that holds a VM's data.
import {
  redundancyNotes,
  type ArbitrationRecord,
  type DrbdVolume,
  type ObjectMeta,
  type RedundancyNote,
} from '@site-recovery/api';

declare const judged: unique symbol;

/** A claim that holds the last copy of no write. Whatever deletes a data claim takes this type. */
export type Disposable<Claim> = Claim & { readonly [judged]: true };

interface DataClaim {
  metadata: Pick<ObjectMeta, 'name' | 'annotations'>;
  spec?: { volumeName?: string };
}

/** What is known of a protection, as seen from a claim's site. */
export interface Grounds {
  record: ArbitrationRecord | undefined;
  /** Those of the site's DRBDResource. Absent if it has none. */
  volumes: DrbdVolume[] | undefined;
  wasProtected: boolean;
}

const replicates = ({ volumes }: Grounds, claim: string): boolean =>
  volumes?.some(({ backingClaim, attach }) => backingClaim === claim && attach) === true;

const hasNeverReplicated = ({ record, wasProtected }: Grounds): boolean =>
  !wasProtected && (!record || (record.mode === 'initial' && !record.removal));

const noteFor = ({ record }: Grounds): RedundancyNote => ({ lineage: record?.lineage, seq: record?.removal?.seq });

/** What to leave on a replica's claim before its DRBDResource goes. Nothing, if the claim must be kept. */
export function redundancyNoteFor(
  claim: string,
  grounds: Grounds,
  redundantClaims: string[],
): RedundancyNote | undefined {
  if (!replicates(grounds, claim)) return { unreplicated: true };
  return redundantClaims.includes(claim) ? noteFor(grounds) : undefined;
}

function holdsNothingUnique({ metadata, spec }: DataClaim, grounds: Grounds): boolean {
  if (!spec?.volumeName) return true;
  // A replica leaves a DRBDResource that stays only once it is proven redundant, or is no longer ours.
  if (grounds.volumes) return !replicates(grounds, metadata.name);
  const note = redundancyNotes.read(metadata);
  if (!note) return hasNeverReplicated(grounds);
  const { lineage, seq } = noteFor(grounds);
  return note.unreplicated === true || (note.seq === seq && note.lineage === lineage);
}

/** For a claim that we made. Undefined if it must be kept. */
export const disposable = <Claim extends DataClaim>(claim: Claim, grounds: Grounds): Disposable<Claim> | undefined =>
  holdsNothingUnique(claim, grounds) ? (claim as Disposable<Claim>) : undefined;

/** For the active site's block claim of TPM and EFI state, whose files are copied out after the last answer. */
export function disposableState<Claim extends DataClaim>(
  claim: Claim,
  grounds: Grounds,
): Disposable<Claim> | undefined {
  const { endsProtection, current } = grounds.record?.removal ?? {};
  const isCopiedOut = endsProtection && current?.includes(claim.metadata.name);
  return !grounds.volumes && (isCopiedOut || hasNeverReplicated(grounds)) ? (claim as Disposable<Claim>) : undefined;
}
