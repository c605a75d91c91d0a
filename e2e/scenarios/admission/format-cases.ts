// The rules that say only what form a value must have.
import { clusters, drill, group, hook, request, zone, type Fields } from './objects.ts';
import { onCreate, type Make, type RuleCase } from './writes.ts';

type Row = [field: string, bad: unknown, good: unknown, says: string];

const NOT_A_NAME = 'lower-case letters, digits';

const casesOf = (make: Make, at: string, specWith: (key: string, value: unknown) => Fields, rows: Row[]): RuleCase[] =>
  rows.map(([key, bad, good, says]) =>
    onCreate(make)(
      `${JSON.stringify(bad)} as ${key}`,
      (value) => specWith(key, value),
      [bad, good],
      `${at}.${key}`,
      says,
    ),
  );

const nested = (path: string, value: unknown): Fields =>
  path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value) as Fields;

const secondNetwork = (key: string, value: unknown): Fields => ({
  mappings: {
    networks: [
      { cluster1: 'a', cluster2: 'b' },
      { cluster1: 'c', cluster2: 'd', [key]: value },
    ],
  },
});

export const formatCases = (): RuleCase[] => [
  ...casesOf(zone, 'spec.clusters[1]', (key, value) => ({ clusters: clusters(nested(key, value)) }), [
    ['name', ' west', 'west', 'must not hold control characters'],
    ['nodeSelector', { 'a b': 'c' }, { a: 'c' }, 'must be a label key'],
    ['moduleLoader.image', 'a b', 'loader', 'must be an image reference'],
    ['volumeSnapshotClass', 'Fast', 'fast', NOT_A_NAME],
  ]),
  ...casesOf(zone, 'spec.mappings.networks[1]', secondNetwork, [
    ['cluster2', 'b', 'd', 'is already mapped'],
    ['cluster1', 'a/b/c', 'b/c', 'must be the name or namespace/name'],
    ['test', 'a', 'bubble', 'is a production network'],
  ]),
  ...casesOf(zone, 'spec', nested, [['replication.maxSyncRate', '1023', '1Ki', 'must be from 1Ki to 1Ti']]),
  ...casesOf(request, 'spec', nested, [
    ['replicationConfig.drbdMetadataConfig.size', '8Pi', '7Pi', 'size must be less than 8Pi'],
  ]),
  ...casesOf(request, 'spec.resolveDivergence', (key, value) => ({ resolveDivergence: { epoch: 2, [key]: value } }), [
    ['discardCluster', 'north', 'cluster2', 'is not a cluster of ProtectionZone'],
  ]),
  ...casesOf(group, 'spec.hooks[0]', (key, value) => ({ hooks: [nested(key, value)] }), [
    ['hookRef.name', '', 'notify', 'must name a Hook'],
  ]),
  ...casesOf(hook, 'spec', nested, [['serviceAccountName', 'Admin', 'admin', NOT_A_NAME]]),
  ...casesOf(hook, 'spec.env[1]', (key, value) => ({ env: [{ name: 'A' }, { [key]: value }] }), [
    ['name', '', 'B', 'must name the variable'],
    ['name', 'A', 'B', 'a variable has one value'],
    ['name', '1B', 'B1', 'not start with a digit'],
  ]),
  ...casesOf(
    drill,
    'spec.verification.reachability[0]',
    (key, value) => nested('verification.reachability', [{ type: 'http', port: 80, [key]: value }]),
    [
      ['endpoint', 'health', '/health', 'must be a path that starts with /'],
      ['expectedStatus', 600, 599, 'must be an HTTP status'],
      ['timeout', '-1s', '1s', 'must not be negative'],
    ],
  ),
];
