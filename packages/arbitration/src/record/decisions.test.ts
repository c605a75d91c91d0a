// e2e/explorer runs these decisions against the agent's. Here are the refusals' words, and the rarer recoveries.
import { describe, expect, test } from '@jest/globals';
import {
  emergencyPromote,
  emergencyResume,
  type ArbitrationRecord,
  type ClusterId,
  type ReplicaReport,
} from '@site-recovery/api';
import {
  askRemoval,
  beginHandover,
  completeHandover,
  nextMirror,
  revisedRecord,
  assess,
  takeOver,
  type CopyView,
  type View,
} from '../index.ts';
import { mirrorCanWait } from './mirror.ts';

const NOW = '2026-01-02T00:00:00Z';
const record: ArbitrationRecord = {
  seq: 5,
  epoch: 1,
  active: 'cluster1',
  grant: 0,
  mode: 'initial',
  requestUid: 'uid',
};
const granted = { ...record, grant: 5, staleSince: '2026-01-01T00:00:00Z' };
const move = { target: 'cluster2', operation: { name: 'go', zoneUid: 'zone' } } as const;
const LOST = { reachable: false, live: false };

type Changes = Partial<Omit<CopyView, 'report'>> & {
  report?: Partial<ReplicaReport>;
  mirror?: ArbitrationRecord;
  draining?: boolean;
};

function copy(
  site: ClusterId,
  stored: ArbitrationRecord | undefined,
  { report, mirror = stored, draining, ...rest }: Changes,
): CopyView {
  const roles =
    site === 'cluster1' ? { role: 'Primary', writable: true, promotedEpoch: 1 } : { role: 'Secondary', syncedEpoch: 1 };
  const volumes = [{ number: 0, disk: 'UpToDate' }];
  return {
    name: site === 'cluster1' ? 'east' : 'west',
    reachable: true,
    abandoned: false,
    live: true,
    spec: { site, record: mirror, volumes: [{ number: 0, attach: true, backingClaim: 'root' }] },
    placement: { id: 'here', node: 'node', port: 7000, releaseRequested: draining },
    report: { address: '192.0.2.1', seq: 5, epoch: 1, inSync: true, confirmed: true, volumes, ...roles, ...report },
    ...rest,
  } as CopyView;
}

const viewOf = (stored: ArbitrationRecord | undefined, east: Changes = {}, west: Changes = {}): View => ({
  requestUid: 'uid',
  stored,
  onPeerLoss: 'Arbitrate',
  copies: { cluster1: copy('cluster1', stored, east), cluster2: copy('cluster2', stored, west) },
  now: NOW,
});

test('a VM at rest changes nothing, and can fail over', () => {
  expect(revisedRecord(viewOf(record))).toBeUndefined();
  expect(assess(viewOf(record))).toEqual({
    record,
    inSync: true,
    promoted: true,
    handedOver: false,
    redundantClaims: [],
  });
});

test('a grant goes only to a live site that asks under the present record', () => {
  expect(revisedRecord(viewOf(record, { report: { wantsGrant: true } }))).toMatchObject({ grant: 6, staleSince: NOW });
  expect(revisedRecord(viewOf(record, { report: { wantsGrant: true }, live: false }))).toBeUndefined();
  expect(revisedRecord(viewOf(record, { report: { wantsGrant: true, seq: 4 } }))).toBeUndefined();
});

test('only the surrender of this very grant clears it', () => {
  expect(revisedRecord(viewOf(granted, { report: { surrendered: 3 } }))).toBeUndefined();
  expect(revisedRecord(viewOf(granted, { report: { surrendered: 5 } }))).toEqual({ ...record, seq: 6 });
});

test('acceptDataLoss counts only when it was needed', () => {
  const accepting = { ...move, acceptDataLoss: true };
  expect(takeOver(viewOf(record, LOST), accepting).next).toMatchObject({
    epoch: 2,
    grant: 7,
    dataLossAccepted: undefined,
  });
  expect(takeOver(viewOf(granted, LOST), accepting).next?.dataLossAccepted).toBe(true);
  expect(takeOver(viewOf(granted, LOST), move).refusal).toMatchObject({
    reason: 'ReplicaStale',
    message: expect.stringContaining('west has been stale since 2026-01-01T00:00:00Z'),
    transient: false,
  });
});

test('no consent makes a half-synced copy active', () => {
  const halfway = { report: { volumes: [{ number: 0, disk: 'Inconsistent' }] } };
  expect(takeOver(viewOf(granted, LOST, halfway), { ...move, acceptDataLoss: true }).refusal?.reason).toBe(
    'ReplicaInconsistent',
  );
});

test('a disk in its first sync does not keep the others from taking over, once the loss is accepted', () => {
  const volumes = [
    { number: 0, disk: 'UpToDate' },
    { number: 1, disk: 'Inconsistent' },
  ];
  const takingOver = (wholeVolumes: number[]) => {
    const view = viewOf(granted, LOST, { report: { volumes, wholeVolumes } });
    view.copies.cluster2.spec!.volumes.push({ ...view.copies.cluster2.spec!.volumes[0]!, number: 1 });
    return takeOver(view, { ...move, acceptDataLoss: true });
  };
  expect(takingOver([0]).next?.active).toBe('cluster2');
  expect(takingOver([0, 1]).refusal?.reason).toBe('ReplicaInconsistent');
});

test('a handover completes only on a demotion that was reported after it began', () => {
  const handing = beginHandover(viewOf(record), 'cluster2').next;
  const after = (seq: number) => completeHandover(viewOf(handing, { report: { role: 'Secondary', seq } }), move);
  expect(after(5).refusal).toMatchObject({ reason: 'SourceStillPrimary', transient: true });
  expect(after(6).next).toMatchObject({ epoch: 2, active: 'cluster2', grant: 0, operations: [move.operation] });
});

test("of a grant's two mirrors, only the replica's can wait, and a takeover's cannot", () => {
  const canWait = (stored: ArbitrationRecord, site: 'cluster1' | 'cluster2') => {
    const view = { ...viewOf(record, { report: { inSync: undefined } }), stored };
    return mirrorCanWait(view, site, nextMirror(view, site)!);
  };
  const granted = { ...record, seq: 6, grant: 6 };
  expect([canWait(granted, 'cluster1'), canWait(granted, 'cluster2')]).toEqual([false, true]);
  expect(canWait({ ...granted, epoch: 2, active: 'cluster2', mode: 'unplanned' }, 'cluster2')).toBe(false);
});

test('a replica whose drain waits for a lost site can take over, and leaves its node once it is promoted', () => {
  const draining = viewOf(record, LOST, { draining: true });
  expect(
    assess({ ...draining, copies: viewOf(record, { report: { writable: false } }, { draining: true }).copies }),
  ).toMatchObject({ problem: { reason: 'DrainBlocked' } });
  const { next } = takeOver(draining, { target: 'cluster2', operation: { name: 'move', zoneUid: 'zone' } } as any);
  expect(next).toMatchObject({ active: 'cluster2', epoch: 2, dataLossAccepted: undefined });
  const releaseWith = (report: object) =>
    nextMirror({ ...viewOf(record, LOST, { draining: true, report }), stored: next }, 'cluster2')?.release;
  expect([releaseWith({}), releaseWith({ epoch: 2, promotedEpoch: 2 })]).toEqual([undefined, 'here']);

  draining.copies.cluster2.spec!.release = 'here';
  expect(takeOver(draining, { target: 'cluster2' } as any).refusal?.reason).toBe('TargetDraining');
});

test('a draining replica is released under a held grant, and stays while the active site is lost', () => {
  const held = revisedRecord(viewOf(record, {}, { draining: true }));
  expect(held).toMatchObject({ grant: 6, heldFor: 'here' });
  expect(nextMirror(viewOf(held, {}, { draining: true }), 'cluster2')?.release).toBe('here');
  expect(revisedRecord(viewOf(record, LOST, { draining: true }))).toBeUndefined();
  expect(nextMirror(viewOf(record, LOST, { draining: true }), 'cluster2')?.release).toBeUndefined();
});

test('a lost record is taken from the later mirror, and is trusted once both have been rewritten', () => {
  const [older, later] = [
    { ...record, requestUid: 'old' },
    { ...granted, seq: 6, requestUid: 'old' },
  ];
  const recovered = revisedRecord(viewOf(undefined, { mirror: older }, { mirror: later }));
  expect(recovered).toMatchObject({ seq: 7, grant: 5, requestUid: 'uid', unverified: true });
  expect(revisedRecord(viewOf(recovered, { report: { wantsGrant: true, seq: 7 } }, { mirror: later }))).toBeUndefined();
  expect(revisedRecord(viewOf(recovered))).toMatchObject({ seq: 8, unverified: undefined });
});

test('an abandoned site is neither waited for nor written to', () => {
  const view = viewOf({ ...record, unverified: true }, {}, { ...LOST, abandoned: true });
  expect(revisedRecord(view)).toMatchObject({ seq: 6, unverified: undefined });
  expect(nextMirror(view, 'cluster2')).toBeUndefined();
});

test('a record from an old backup gives way to the sites, and is never written over them', () => {
  const mirror = { ...record, seq: 9, epoch: 2, active: 'cluster2' } as const;
  const view = viewOf(record, { mirror }, { mirror });
  expect(nextMirror(view, 'cluster1')).toBeUndefined();
  expect(takeOver(view, move).refusal?.reason).toBe('RecordLost');
  expect(revisedRecord(view)).toMatchObject({ seq: 10, epoch: 2, active: 'cluster2' });
});

test('a forced takeover stands when the lost site returns with a later record', () => {
  const forced = { ...granted, epoch: 2, mode: 'unplanned', dataLossAccepted: true } as const;
  const mirror = { ...record, seq: 20, epoch: 4, active: 'cluster2', requestUid: 'old' } as const;
  expect(revisedRecord(viewOf(forced, {}, { mirror }))).toMatchObject({
    epoch: 5,
    active: 'cluster1',
    dataLossAccepted: true,
  });
});

test('an emergency command is adopted, and its grant outlasts what the manager did meanwhile', () => {
  const promoted = revisedRecord(viewOf(record, LOST, { mirror: emergencyPromote(record, 'cluster2', NOW) }));
  expect(promoted).toMatchObject({ epoch: 2, active: 'cluster2', unverified: undefined });
  const resumed = revisedRecord(viewOf({ ...record, seq: 8 }, { mirror: emergencyResume(record, NOW) }));
  expect(resumed).toMatchObject({ epoch: 1, grant: 10, emergency: { action: 'resume' } });
});

describe('disks that leave protection', () => {
  const asked = askRemoval(viewOf(record), { claims: ['root'], endsProtection: true }).next;
  const heard = { report: { seq: asked.seq } };
  const answered = revisedRecord(viewOf(asked, heard));

  test('are judged only by a report that is newer than the question', () => {
    expect(revisedRecord(viewOf(asked))).toBeUndefined();
    expect(revisedRecord(viewOf(asked, { ...heard, live: false }))).toBeUndefined();
    expect(assess(viewOf(answered, heard)).redundantClaims).toEqual(['root']);
  });

  test.each([
    ['can have no node', { placement: undefined, report: undefined }],
    ['is abandoned', { abandoned: true }],
    ['has never been promoted', { report: { seq: asked.seq, promotedEpoch: undefined } }],
  ])('keep their replica if the active copy %s', (_cause, east) => {
    expect(revisedRecord(viewOf(asked, east)).removal.current).toEqual([]);
  });

  test('are judged once a copy that is changing nodes has arrived', () => {
    const released = { report: { seq: asked.seq, released: true, volumes: [] } };
    expect(revisedRecord(viewOf(asked, released))).toBeUndefined();
    expect(
      revisedRecord(viewOf(asked, { placement: undefined, report: undefined, isBeingPlaced: true })),
    ).toBeUndefined();
  });

  test('keep it if it may be ahead, by its last report', () => {
    const west = { lastReport: { mayBeAhead: true } as ReplicaReport };
    expect(assess(viewOf(answered, heard, west)).redundantClaims).toEqual([]);
    expect(assess(viewOf({ ...answered, dataLossAccepted: true }, heard)).redundantClaims).toEqual([]);
  });

  test('keep it if one has failed, and the VM can still fail over without loss while its request is being deleted', () => {
    const failed = { report: { seq: asked.seq, diskFailed: true } };
    const removal = { ...asked.removal, endsProtection: undefined };
    expect(revisedRecord(viewOf({ ...asked, removal }, failed)).removal.current).toEqual([]);
    expect(revisedRecord(viewOf(asked, failed))).toBeUndefined();
    const fenced = { placement: undefined, lastReport: failed.report as ReplicaReport };
    expect(revisedRecord(viewOf(asked, fenced))).toBeUndefined();
    expect(takeOver(viewOf(asked, failed), move).next).toMatchObject({
      active: 'cluster2',
      dataLossAccepted: undefined,
    });
  });

  test('are asked about again if one fails after the answer', () => {
    expect(revisedRecord(viewOf(answered, { report: { diskFailed: true } })).removal.current).toBeUndefined();
  });

  test('allow no lossless failover once the VM may be back on them', () => {
    const noted = revisedRecord(viewOf(record, { spec: undefined }));
    for (const view of [viewOf(answered, LOST), viewOf(record, { spec: undefined }), viewOf(noted, LOST)]) {
      expect(takeOver(view, move).refusal).toMatchObject({ reason: 'ReplicaStale', transient: false });
      expect(takeOver(view, { ...move, acceptDataLoss: true }).next.dataLossAccepted).toBe(true);
    }
  });
});

test('a decision is spent once the copies agree, and one for another protection never applies', () => {
  const own = { ...record, lineage: 'own' };
  const told = (stored, discard) => nextMirror({ ...viewOf(stored), discard }, 'cluster2')?.discardEpoch;
  const decision = { site: 'cluster2', epoch: 1 } as const;
  const spent = revisedRecord({ ...viewOf(own), discard: decision });
  expect([told(own, decision), told(spent, decision)]).toEqual([1, undefined]);
  expect(['own', 'other'].map((lineage) => told(spent, { ...decision, lineage }))).toEqual([1, undefined]);
  expect(revisedRecord(viewOf(spent)).spentDecision).toBeUndefined();
});
