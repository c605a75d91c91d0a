import type { DrbdVolume } from '@site-recovery/api';
import type { Change } from '../cases.fixture.ts';
import type { VolumeState } from './drbd-state.ts';
import type { Facts } from './situation.ts';

export const SIZE = 1 << 30;
export const ENDPOINTS = { own: { address: '192.0.2.1', port: 7000 }, peer: { address: '192.0.2.2', port: 7001 } };

const volume = (number: number): DrbdVolume =>
  ({ number, disk: `disk${number}`, backingClaim: `claim${number}`, sizeBytes: SIZE, attach: true }) as DrbdVolume;

const state = (number: number): VolumeState => ({
  ...{ number, minor: 10 + number, sizeBytes: SIZE, outOfSyncBytes: 0 },
  ...{ disk: 'UpToDate', peerDisk: 'UpToDate', replication: 'Established' },
});

/** The active copy of a VM with two disks, in its second epoch, with nothing to do. */
export const AT_REST: Facts = {
  spec: {
    request: { namespace: 'dr', name: 'vm' },
    site: 'cluster1',
    onPeerLoss: 'Arbitrate',
    volumes: [0, 1].map(volume),
    record: { seq: 5, epoch: 2, active: 'cluster1', grant: 0, mode: 'planned' },
    peer: {
      ...ENDPOINTS.peer,
      ...{ offer: 'peer-1', echo: 'own-3' },
      volumes: [0, 1].map((number) => ({ number, sizeBytes: SIZE, backingBytes: SIZE })),
    },
  },
  deleting: false,
  placement: 'here',
  endpoint: ENDPOINTS.own,
  backings: new Map([0, 1].map((number) => [number, SIZE])),
  memory: {
    ...{ nonce: 'own', counter: 3, offered: true, confirmed: true, echo: 'peer-1', surrendered: 3, lapsed: 0 },
    ...{ claimedEpoch: 2, promotedEpoch: 2, demotedEpoch: 1, strandedEpoch: 0, syncedEpoch: 1 },
    ...{ mayBeAhead: false, diskFailed: false, resuming: false, fenced: true, endpoints: ENDPOINTS },
    ...{ whole: [0, 1], serving: [0, 1], held: [0, 1] },
  },
  drbd: {
    ...{ role: 'Primary', frozen: false, connection: 'Connected', peerRole: 'Secondary', hasPeer: true, paths: [] },
    volumes: [0, 1].map(state),
  },
  interrupted: false,
};

export const record = (change: Change): Change => ({ spec: { record: change } });
export const peer = (change: Change | undefined): Change => ({ spec: { peer: change } });
export const memory = (change: Change): Change => ({ memory: change });
export const drbd = (change: Change | undefined): Change => ({ drbd: change });
/** Of the second disk, so that a rule which looks at only one disk is found out. */
export const disk = (change: Change | string): Change =>
  drbd({ volumes: { 1: typeof change === 'string' ? { disk: change } : change } });
export const disks = (change: Change): Change => drbd({ volumes: { 0: change, 1: change } });
export const wanted = (change: Change): Change => ({ spec: { volumes: { 1: change } } });
export const backings = (...bytes: number[]): Change => ({ backings: () => new Map(bytes.entries()) });

export const GRANTED = record({ grant: 5 });
export const HANDOVER = record({ handover: 5 });
export const SECONDARY = { drbd: { role: 'Secondary' }, memory: { serving: [] } };
export const UNPROMOTED = { ...SECONDARY, memory: { serving: [], claimedEpoch: 1, promotedEpoch: 1 } };
export const NOT_ACTIVE = record({ active: 'cluster2' });
export const REPLICA = {
  ...NOT_ACTIVE,
  drbd: { role: 'Secondary', peerRole: 'Primary' },
  memory: { serving: [], claimedEpoch: 1, promotedEpoch: 1, demotedEpoch: 2, syncedEpoch: 2 },
};
const OFF = { peerDisk: 'DUnknown', replication: 'Off' };
export const APART = drbd({ connection: 'Connecting', peerRole: 'Unknown', volumes: { 0: OFF, 1: OFF } });
export const ALONE = drbd({ connection: 'StandAlone', peerRole: 'Unknown', volumes: { 0: OFF, 1: OFF } });
export const DOWN = { drbd: undefined, memory: { serving: [] } };
export const DELETING = { deleting: true };
export const DRAINING = { spec: { release: 'here' } };
export const NO_DISKS = { spec: { volumes: [] } };
export const ONE_DISK = { spec: { volumes: [volume(0)] } };
export const ONE_DEVICE = drbd({ volumes: (all: VolumeState[]) => all.slice(0, 1) });
export const UNCONFIRMED = memory({ confirmed: false });
export const NOT_YIELDED = record({ mode: 'unplanned' });
export const MOVED_PEER = peer({ port: 7002 });
export const CONTINUE = { spec: { onPeerLoss: 'Continue' } };
export const NO_RECORD = { spec: { record: undefined } };
export const SEED = [
  wanted({ seed: true }),
  disk({ disk: 'Inconsistent', peerDisk: 'Inconsistent' }),
  memory({ serving: [0], whole: [0] }),
];
export const OTHER_SECTORS = [
  { sectorSizes: () => new Map([[1, 4096]]) },
  peer({ volumes: { 1: { sectorBytes: 512 } } }),
  memory({ whole: [0] }),
];
/** What every step that could let the copies part notes first. */
export const RECONFIRM = { counter: 4, offered: false, confirmed: false };
