// Manifests for comparing `tsrctl validate` with an API server: a full example of a kind, with a few fields disturbed.
import fc from 'fast-check';
import { ZONE_NAMESPACE, type Manifest } from '../../harness/standalone.ts';
import {
  clusters,
  drill,
  failover,
  group,
  groupStatus,
  hook,
  ofGroup,
  request,
  rpoEvent,
  vm,
  zone,
  type Fields,
} from './objects.ts';

const named = { name: 'generated', labels: { team: 'shop' }, annotations: { 'example.com/note': 'x' } };

const EXAMPLES: Manifest[] = [
  zone(
    {
      storageBackendMode: 'DRBD',
      clusters: clusters({
        distributionName: 'RHEL-CoreOS-9',
        nodeSelector: { storage: 'drbd' },
        replicationCIDR: '10.0.0.0/24',
        portRange: { first: 7000, last: 7100 },
        moduleLoader: { enabled: true },
      }),
      mappings: { networks: [{ cluster1: 'a', cluster2: 'b', test: 'c' }] },
      replication: { maxConcurrentSyncs: 2, maxSyncRate: '50Mi' },
    },
    named,
  ),
  request(
    {
      virtualMachine: vm('generated'),
      replicationConfig: { replicationProtocol: 'C', rpo: 0, drbdMetadataConfig: { size: '128Mi' } },
      disks: [{ name: 'a', policy: 'Exclude' }, { name: 'b' }],
    },
    named,
  ),
  group(
    {
      virtualMachines: [{ ...vm('a'), bootOrder: 1 }, vm('b')],
      tierTimeout: '1m',
      hooks: [{ vms: [vm('a')], hookRef: { name: 'notify' }, when: 'PreStop' }],
    },
    named,
  ),
  failover({ ...ofGroup('calm', ZONE_NAMESPACE), mode: 'planned', acceptDataLoss: false, expectedEpoch: 1 }, named),
  drill(
    {
      cleanupPolicy: 'Manual',
      verification: {
        reachability: [{ type: 'http', port: 80, vmName: 'calm', timeout: '1m', endpoint: '/', expectedStatus: 200 }],
      },
    },
    named,
  ),
  hook({ command: ['true'], env: [{ name: 'a', value: '1' }, { name: 'b' }], timeout: '1m', onFailure: 'Fail' }, named),
  rpoEvent({ type: 'RedundancyLost', occurredAt: '2026-01-01T00:00:00Z', durationSeconds: 1 }, named),
  groupStatus({ replicationProtocol: 'C', pollingIntervalSeconds: 30 }, named),
];

const WORDS = [
  '',
  ' ',
  'a',
  'b',
  'A',
  'C',
  'tcp',
  'east',
  'cluster1',
  'cluster2',
  'Linstor',
  'Not_A_Name',
  'é',
  'x'.repeat(64),
  'x'.repeat(254),
];
const AMOUNTS = [
  '0',
  '10m',
  '11m',
  '-1s',
  '1h',
  '127Mi',
  '1Gi',
  '1e9',
  '1.5 Gi',
  '10.0.0.0/33',
  '2026-02-30T00:00:00Z',
];
const NUMBERS = [-1, 0, 1, 1.5, 5, 301, 65536, 2 ** 31];
const OTHERS = [undefined, null, true, [], [null], {}, { unknown: 1 }];

const isNested = (value: unknown): value is Fields => typeof value === 'object' && value !== null;

const pathsIn = (value: unknown, path: string[]): string[][] => [
  path,
  ...(isNested(value) ? Object.entries(value).flatMap(([key, inner]) => pathsIn(inner, [...path, key])) : []),
];

/** Changing these would ask about the cluster: whether a group exists, or where its members are. */
const needsCluster = ({ kind }: Manifest, path: string[]): boolean =>
  path.join('.') === 'spec.protectionGroupRef.name' || (kind === 'ProtectionGroup' && path[1] === 'sourceCluster');

function disturbed(example: Manifest, changes: [string[], unknown][]): Manifest {
  const result = structuredClone(example);
  for (const [path, value] of changes) {
    const parent = path.slice(0, -1).reduce<unknown>((at, key) => (isNested(at) ? at[key] : undefined), result);
    if (isNested(parent)) parent[path.at(-1) ?? ''] = structuredClone(value);
  }
  return JSON.parse(JSON.stringify(result)) as Manifest;
}

function variationsOf(example: Manifest): fc.Arbitrary<Manifest> {
  const metadata = [['name'], ['labels', 'team'], ['labels', 'bad key'], ['lables']].map((path) => [
    'metadata',
    ...path,
  ]);
  const paths = [...pathsIn(example.spec, ['spec']), ...metadata].filter((path) => !needsCluster(example, path));
  const value = fc.oneof(
    ...[WORDS, WORDS, AMOUNTS, NUMBERS, OTHERS].map((values) => fc.constantFrom<unknown>(...values)),
  );
  return fc
    .array(fc.tuple(fc.constantFrom(...paths), value), { minLength: 1, maxLength: 2 })
    .map((changes) => disturbed(example, changes));
}

export const generatedManifests = fc.oneof(...EXAMPLES.map(variationsOf));
