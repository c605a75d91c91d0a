// Valid objects of each kind, and the zone contents that the admission cases are judged against.
import { GROUP_VERSION } from '@site-recovery/api';
import { uniqueName, ZONE_NAMESPACE, type Manifest, type VmName } from '../../harness/standalone.ts';

export type Fields = Record<string, unknown>;

/** Exists, and has no zone. */
export const EMPTY_NAMESPACE = 'dr-empty';

export const MONITOR_ACCOUNT = 'replication-monitor';

export const vm = (name: string): VmName => ({ namespace: 'shop', name });

const ofKind =
  (kind: string, defaults: () => Fields, namespace = ZONE_NAMESPACE) =>
  (spec: Fields = {}, metadata: Fields = {}): Manifest => ({
    apiVersion: GROUP_VERSION,
    kind,
    metadata: { namespace, name: uniqueName(kind.toLowerCase()), ...metadata },
    spec: { ...defaults(), ...spec },
  });

export const clusters = (second: Fields = {}): Fields[] => [
  { name: 'east', clusterID: 'cluster1', kubeconfigSecretRef: { name: 'east', key: 'kubeconfig' } },
  { name: 'west', clusterID: 'cluster2', kubeconfigSecretRef: { name: 'west', key: 'kubeconfig' }, ...second },
];

const monitored = (): Fields => ({ protectionGroupRef: { name: 'calm', namespace: 'shop' } });

export const zone = ofKind('ProtectionZone', () => ({ clusters: clusters() }), EMPTY_NAMESPACE);
export const request = ofKind('ProtectionRequest', () => ({
  sourceCluster: 'cluster1',
  virtualMachine: vm(uniqueName('vm')),
}));
export const group = ofKind('ProtectionGroup', () => ({ sourceCluster: 'cluster1', virtualMachines: [vm('loose')] }));
export const failover = ofKind('FailoverRequest', () => ({
  protectionGroupRef: { name: 'calm' },
  targetCluster: 'cluster2',
}));
export const drill = ofKind('TestFailover', () => ({ protectionGroupRef: { name: 'calm' } }));
export const hook = ofKind('Hook', () => ({ image: 'registry.example/hook:1' }));
export const rpoEvent = ofKind('RPOEvent', monitored);
export const groupStatus = ofKind('ReplicationGroupStatus', monitored);

export const members = (...names: string[]): Fields => ({ virtualMachines: names.map(vm) });
export const ofGroup = (name: string, namespace?: string): Fields => ({ protectionGroupRef: { name, namespace } });

/** Each group, and each request, has the name of its one VM. */
const protectedOn = (activeCluster: string, name: string, sourceCluster = activeCluster): Manifest => ({
  ...request({ sourceCluster, virtualMachine: vm(name) }, { name }),
  status: { phase: 'Protected', activeCluster },
});

const inPhase = (phase: string, operation: Manifest): Manifest => ({ ...operation, status: { phase } });

export const ZONE_CONTENTS: Manifest[] = [
  protectedOn('cluster1', 'on-1'),
  protectedOn('cluster2', 'on-2'),
  protectedOn('cluster2', 'moved', 'cluster1'),
  { ...request({ virtualMachine: vm('syncing') }, { name: 'syncing' }), status: { phase: 'Syncing' } },
  ...['calm', 'unseen', 'pending', 'moving', 'drilling'].flatMap((name) => [
    protectedOn('cluster1', name),
    group(members(name), { name }),
  ]),
  inPhase('Completed', failover({}, { name: 'done' })),
  inPhase('Succeeded', drill({}, { name: 'done' })),
  failover(ofGroup('unseen'), { name: 'no-status-yet' }),
  inPhase('Pending', failover(ofGroup('pending'), { name: 'waits' })),
  inPhase('InProgress', failover(ofGroup('moving'), { name: 'runs' })),
  inPhase('InProgress', drill(ofGroup('drilling'), { name: 'boots' })),
  hook({}, { name: 'notify' }),
  rpoEvent({}, { name: 'lost' }),
  groupStatus({ replicationProtocol: 'C' }, { name: 'calm-replication' }),
];
