// e2e/explorer covers failovers and faults. These are the rules about volumes, deletion and hand-made trouble.
import { describe, expect, test } from '@jest/globals';
import type { DrbdVolume } from '@site-recovery/api';
import type { VolumeState } from './drbd-state.ts';
import { freshMemory, nextStep, reportOf, type DrbdState, type Facts, type Memory } from '../index.ts';

const SIZE = 1 << 30;
const own = { address: '192.0.2.1', port: 7000 };
const peer = { address: '192.0.2.2', port: 7000 };

const volume = (number: number, more: Partial<DrbdVolume> = {}) =>
  ({ number, disk: `disk${number}`, backingClaim: 'claim', sizeBytes: SIZE, attach: true, ...more }) as DrbdVolume;

const state = (number: number, more: Partial<VolumeState> = {}): VolumeState => ({
  number,
  minor: number,
  disk: 'UpToDate',
  peerDisk: 'UpToDate',
  replication: 'Established',
  sizeBytes: SIZE,
  outOfSyncBytes: 0,
  ...more,
});

interface Changes {
  spec?: Partial<Facts['spec']>;
  grant?: number;
  drbd?: Partial<DrbdState> | 'down';
  memory?: Partial<Memory>;
  deleting?: boolean;
  backingBytes?: number;
  sectorBytes?: number;
}

/** A protected VM's active copy, at rest. */
function factsWith({
  spec,
  grant = 0,
  drbd,
  memory,
  deleting = false,
  backingBytes = SIZE,
  sectorBytes,
}: Changes): Facts {
  const record = { seq: 9, epoch: 1, active: 'cluster1', grant, mode: 'initial' } as const;
  const request = { namespace: 'dr', name: 'vm' };
  const history = { whole: [0], offered: true, confirmed: true, surrendered: 1, claimedEpoch: 1, promotedEpoch: 1 };
  const up = { role: 'Primary', frozen: false, connection: 'Connected', peerRole: 'Secondary', hasPeer: true } as const;
  return {
    spec: { request, site: 'cluster1', onPeerLoss: 'Arbitrate', volumes: [volume(0)], record, peer, ...spec },
    deleting,
    placement: 'here',
    endpoint: own,
    backings: new Map([
      [0, backingBytes],
      [1, backingBytes],
    ]),
    sectorSizes: new Map([[0, sectorBytes]]),
    memory: {
      ...freshMemory('n', undefined),
      ...history,
      fenced: true,
      endpoints: { own, peer },
      serving: [0],
      held: [0],
      ...memory,
    },
    drbd: drbd === 'down' ? undefined : { ...up, paths: [], volumes: [state(0)], ...drbd },
    interrupted: false,
  };
}

/** The first step that touches the node, and the report that goes with it. */
function decide(changes: Changes) {
  let facts = factsWith(changes);
  let step = nextStep(facts, () => false);
  for (let notes = 0; step?.operations.length === 0; step = nextStep(facts, () => false)) {
    expect(++notes).toBeLessThan(50);
    facts = { ...facts, memory: { ...facts.memory, ...step.before } };
  }
  return {
    operations: step?.operations ?? [],
    verbs: step?.operations.map((each) => each.do) ?? [],
    report: reportOf(facts),
  };
}

test('a copy at rest does nothing and asks for nothing', () => {
  expect(nextStep(factsWith({}), () => false)).toBeUndefined();
  expect(decide({}).report).toMatchObject({ writable: true, inSync: true, wantsGrant: undefined, problem: undefined });
});

test('fencing that a crash left unknown is restored', () => {
  expect(decide({ memory: { fenced: undefined } }).operations).toEqual([{ do: 'tune', fenced: true }]);
});

test('an added disk is seeded only under a grant, and without a disconnect', () => {
  const adding = {
    spec: { volumes: [volume(0), volume(1, { seed: true })] },
    drbd: { volumes: [state(0), state(1, { disk: 'Inconsistent', peerDisk: 'DUnknown', replication: 'Off' })] },
  };
  expect(decide(adding)).toMatchObject({ verbs: [], report: { wantsGrant: true, writable: undefined } });
  expect(decide({ ...adding, grant: 9 }).operations).toEqual([
    { do: 'promote', volume: 1, force: true },
    { do: 'link', volume: 1 },
  ]);
});

test('a removed disk loses its frontend first, and is never deleted in the middle of a sync', () => {
  const removing = (replication: string) => ({ grant: 9, drbd: { volumes: [state(0), state(1, { replication })] } });
  expect(decide(removing('Established')).verbs).toEqual(['unlink', 'removeVolume', 'freeDevices']);
  expect(decide(removing('SyncSource')).verbs).toEqual(['unlink', 'disconnect', 'removeVolume', 'freeDevices']);
});

test('a disk grows once both backing devices have', () => {
  const growing = (backingBytes: number, peerBytes: number) => ({
    backingBytes,
    spec: {
      volumes: [volume(0, { sizeBytes: 2 * SIZE })],
      peer: { ...peer, volumes: [{ number: 0, sizeBytes: SIZE, backingBytes: peerBytes }] },
    },
  });
  expect(decide(growing(2 * SIZE, SIZE)).verbs).toEqual([]);
  expect(decide(growing(SIZE, 2 * SIZE))).toMatchObject({
    verbs: [],
    report: { problem: { reason: 'BackingTooSmall' } },
  });
  expect(decide(growing(2 * SIZE, 2 * SIZE)).verbs).toEqual(['resize']);
});

test('metadata is never made anew over the only current copy', () => {
  const detached = { role: 'Secondary' as const, volumes: [state(0, { disk: 'Diskless' })] };
  expect(decide({ drbd: detached, grant: 9 }).operations).toEqual([{ do: 'attach', volume: 0, mayFormat: false }]);
  expect(decide({ drbd: detached }).operations).toEqual([{ do: 'attach', volume: 0, mayFormat: true }]);
});

test('a deleted copy demotes, goes down, and is released only once nothing is held', () => {
  expect(decide({ deleting: true }).verbs).toEqual(['demote']);
  expect(decide({ deleting: true, drbd: { role: 'Secondary' } }).verbs).toEqual(['unlink', 'down', 'freeDevices']);
  expect(decide({ deleting: true, drbd: 'down' })).toMatchObject({
    verbs: ['unlink', 'freeDevices'],
    report: { released: undefined },
  });
  expect(decide({ deleting: true, drbd: 'down', memory: { held: [] } })).toMatchObject({
    verbs: [],
    report: { released: true },
  });
});

test('the active copy is not let go in the middle of a sync, unless there is no peer to finish it', () => {
  const behind = {
    deleting: true,
    drbd: { role: 'Secondary' as const, volumes: [state(0, { disk: 'Inconsistent' })] },
  };
  expect(decide(behind)).toMatchObject({ verbs: [], report: { problem: { reason: 'CopyNotCurrent' } } });
  expect(decide({ ...behind, spec: { peer: undefined } }).verbs).toContain('down');
});

test('a drain takes the active copy only once it has finished feeding a resync', () => {
  const spec = { release: 'here' };
  const feeding = { volumes: [state(0, { replication: 'SyncSource', peerDisk: 'Inconsistent', outOfSyncBytes: 1 })] };
  expect(decide({ spec, grant: 5, drbd: feeding }).verbs).toEqual([]);
  expect(decide({ spec }).verbs).toEqual(['demote']);
});

test('a replica that was made Primary by hand is left running, and counts as diverged', () => {
  const memory = { promotedEpoch: 0, claimedEpoch: 0, demotedEpoch: 1, syncedEpoch: 1, serving: [] };
  const drbd = { connection: 'StandAlone', volumes: [state(0, { replication: 'Off' })] };
  expect(decide({ spec: { site: 'cluster2' }, memory, drbd })).toMatchObject({ verbs: [], report: { diverged: true } });
});

test('a new replica with another sector size than its source neither attaches nor connects, and says why', () => {
  const source = { ...peer, volumes: [{ number: 0, sizeBytes: SIZE, backingBytes: SIZE, sectorBytes: 512 }] };
  const replica = (disk: string, sectorBytes: number, whole: number[] = []) =>
    decide({
      spec: { site: 'cluster2', peer: source },
      memory: { demotedEpoch: 1, serving: [], whole },
      drbd: { role: 'Secondary', connection: 'StandAlone', volumes: [state(0, { disk, replication: 'Off' })] },
      sectorBytes,
    });
  for (const disk of ['Diskless', 'Inconsistent']) {
    expect(replica(disk, 4096)).toMatchObject({ verbs: [], report: { problem: { reason: 'SectorSizeMismatch' } } });
  }
  expect([replica('Diskless', 512).verbs, replica('Inconsistent', 512).verbs]).toEqual([['attach'], ['connect']]);
  expect(replica('UpToDate', 4096, [0])).toMatchObject({ verbs: ['connect'], report: { problem: undefined } });
});

describe('a takeover', () => {
  const record = { seq: 9, epoch: 2, active: 'cluster1', grant: 9, mode: 'unplanned' } as const;
  const alone = (role: DrbdState['role'], ...disks: string[]) => ({
    role,
    connection: 'StandAlone',
    peerRole: 'Unknown',
    volumes: disks.map((disk, number) => state(number, { disk, replication: 'Off', peerDisk: 'DUnknown' })),
  });

  test('is not put off by the moment in which DRBD 9 calls a confirmed replica Consistent', () => {
    const taking = (confirmed: boolean) =>
      decide({
        spec: { record },
        memory: { serving: [], confirmed, offered: confirmed },
        drbd: alone('Secondary', 'Consistent'),
      });
    expect(taking(true)).toMatchObject({
      verbs: ['tune', 'promote', 'startGeneration', 'link'],
      report: { strandedEpoch: undefined },
    });
    expect(taking(false)).toMatchObject({ verbs: [], report: { strandedEpoch: 2 } });
  });

  test('does not connect until the new Primary has a generation of its own', () => {
    const spec = { record, peer: { ...peer, demotedEpoch: 2 } };
    const memory = { claimedEpoch: 2, promotedEpoch: 2, mayBeAhead: true };
    const stepWith = (serving: number[]) =>
      nextStep(
        factsWith({ spec, memory: { ...memory, serving }, drbd: alone('Primary', 'UpToDate') }),
        (step) => step === 'promoteAlone',
      );
    expect([stepWith([])?.name, stepWith([0])?.name]).toEqual([undefined, 'connect']);
  });

  test('forces a disk that was being added along with the rest', () => {
    const spec = { record, volumes: [volume(0), volume(1, { seed: true })] };
    const { operations } = decide({
      spec,
      memory: { serving: [], claimedEpoch: 2 },
      drbd: alone('Secondary', 'UpToDate', 'Inconsistent'),
    });
    expect(operations.filter((each) => each.do === 'promote')).toEqual([
      { do: 'promote', volume: 1, force: true },
      { do: 'promote', volume: 0, force: false },
    ]);
  });
});
