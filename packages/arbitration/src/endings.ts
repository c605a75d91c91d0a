// What a volume says of the protection that it has left.
import { endings, type ArbitrationRecord, type DrbdResource, type Ending, type ObjectMeta } from '@site-recovery/api';

type Volume = Pick<ObjectMeta, 'annotations'>;

export function endingOf(
  { spec: { record, site }, status }: Pick<DrbdResource, 'spec' | 'status'>,
  claim: string,
  at: string,
): Ending | undefined {
  if (!record) return undefined;
  const { lineage, epoch, active, removal } = record;
  const { mayBeAhead, diskFailed } = status?.replica ?? {};
  if (active !== site) return { lineage, epoch, role: 'Replica', mayBeAhead, at };
  const mayBeBehind = removal?.claims.includes(claim) ? !removal.current?.includes(claim) : diskFailed;
  return { lineage, epoch, role: 'Active', mayBeAhead, mayBeBehind: mayBeBehind || undefined, at };
}

/** Whether a volume is the very one that the active copy gave back at the end of this protection. */
export function endedAsActive(volume: Volume, record?: ArbitrationRecord): boolean {
  const { role, lineage, epoch } = endings.read(volume) ?? {};
  return role === 'Active' && lineage === record?.lineage && epoch === record?.epoch;
}

/** Whether the VM may have written to a volume since it was last in sync, under DRBD or after it. */
export function mayHoldUniqueWrites(volume: Volume): boolean {
  const { role, mayBeAhead } = endings.read(volume) ?? {};
  return role === 'Active' || mayBeAhead === true;
}

/** Whether a failover of this protection has left behind a volume that was taken off DRBD while it was active. */
export const isLeftBehind = (volume: Volume, record: ArbitrationRecord): boolean =>
  endings.read(volume)?.lineage === record.lineage && mayHoldUniqueWrites(volume);
