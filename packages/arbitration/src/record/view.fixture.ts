import type { ArbitrationRecord, ClusterId, DrbdResource, ReplicaReport } from '@site-recovery/api';
import type { Change } from '../cases.fixture.ts';
import type { CopyView, View } from './view.ts';

export const NOW = '2026-01-02T00:00:00Z';
export const RECORD: ArbitrationRecord = {
  ...{ seq: 5, epoch: 2, active: 'cluster1', grant: 0, mode: 'planned' },
  ...{ requestUid: 'uid', lineage: 'own' },
};

function copyOn(site: ClusterId, name: string, facts: Partial<ReplicaReport>): CopyView {
  const volumes = ['root', 'data'].map((backingClaim, number) => ({ number, backingClaim, attach: true }));
  const report = {
    ...{
      placement: name,
      address: `${name}.example`,
      connection: 'Connected',
      seq: 5,
      epoch: 2,
      inSync: true,
      confirmed: true,
    },
    volumes: volumes.map(({ number }) => ({ number, disk: 'UpToDate', sizeBytes: 8, backingBytes: 9 })),
    wholeVolumes: [0, 1],
    ...facts,
  };
  const spec = { site, volumes, record: RECORD } as DrbdResource['spec'];
  const placement = { id: name, node: `${name}-node`, port: 7000, volumes: [] };
  return { name, reachable: true, abandoned: false, live: true, spec, placement, report, lastReport: report };
}

/** A VM with two disks that runs on east, in its second epoch, in sync. */
export const AT_REST: View = {
  requestUid: 'uid',
  stored: RECORD,
  onPeerLoss: 'Arbitrate',
  copies: {
    cluster1: copyOn('cluster1', 'east', { role: 'Primary', writable: true, promotedEpoch: 2 }),
    cluster2: copyOn('cluster2', 'west', { role: 'Secondary', demotedEpoch: 2, syncedEpoch: 2 }),
  },
  now: NOW,
};

export const stored = (change: Change | undefined): Change => ({ stored: change });
export const east = (change: Change): Change => ({ copies: { cluster1: change } });
export const west = (change: Change): Change => ({ copies: { cluster2: change } });
export const says = (change: Change): Change => ({ report: change, lastReport: change });
export const told = (change: Change | undefined): Change => ({ spec: { record: change } });
export const disk = (state: string): Change => says({ volumes: { 1: { disk: state } } });
export const wanted = (change: Change): Change => ({ spec: { volumes: { 1: change } } });
/** The record after one change. */
export const next = (change: object): object => ({ ...RECORD, seq: 6, ...change });

export const LOST = { reachable: false, live: false };
export const UNHEARD = { ...LOST, spec: undefined, placement: undefined, report: undefined, lastReport: undefined };
export const GONE = { ...UNHEARD, reachable: true };
export const UNPLACED = { live: false, placement: undefined, report: undefined };
export const DRAINING = { placement: { releaseRequested: true } };
export const APART = says({ inSync: undefined, connection: 'Connecting' });
export const ONE_DISK = { spec: { volumes: (all: unknown[]) => all.slice(0, 1) } };
export const GRANTED = stored({ grant: 4, staleSince: 'then' });
export const CONTINUE = { onPeerLoss: 'Continue' };
export const GRANT = { grant: 6, staleSince: NOW };
