import {
  FINALIZERS,
  kindsServedOn,
  parseDuration,
  parseQuantity,
  protectionGroups,
  protectionRequests,
  protectionZones,
  testFailovers,
} from '@site-recovery/api';
import fc from 'fast-check';
import { admit, applyDefaults, describeErrors, recheck, zoneViewOf, type ZoneContents } from './index.ts';

const vm = (name: string) => ({ namespace: 'shop', name });
const object = (name: string, spec: object, metadata = {}, status?: object): any => ({
  metadata: { namespace: 'dr', name, creationTimestamp: '2026-01-01T00:00:00Z', uid: name, ...metadata },
  spec,
  status,
});

const cluster = (name: string, clusterID: string) => ({ name, clusterID, kubeconfigSecretRef: { name, key: 'k' } });
const clusters = [cluster('east', 'cluster1'), cluster('west', 'cluster2')];
const zone = object('zone', { clusters }, {}, { conditions: [{ type: 'ClustersValidated', status: 'True' }] });

const request = (name: string, sourceCluster: string, activeCluster: string) =>
  object(name, { sourceCluster, virtualMachine: vm(name) }, {}, { phase: 'Protected', activeCluster });
const group = (names: string[], sourceCluster?: string) =>
  object('group', { sourceCluster, virtualMachines: names.map(vm) });

const view = (contents: ZoneContents = {}) => zoneViewOf({ zones: [zone], ...contents });

function write(kind: any, incoming: any, stored: any, contents?: ZoneContents): string {
  const operation = stored ? 'UPDATE' : 'CREATE';
  const defaulted = applyDefaults(kind, incoming, { view: view(contents), stored });
  return describeErrors(admit(kind, { operation, object: defaulted, stored, user: 'user' }, view(contents)).errors);
}

describe("a group's side", () => {
  const requests = [
    request('a', 'cluster1', 'east'),
    request('b', 'east', 'east'),
    request('moved', 'east', 'west'),
    request('native', 'west', 'west'),
  ];

  test.each(['east', 'cluster1'])('may be named %s, however its requests name it', (named) => {
    expect(write(protectionGroups, group(['a', 'b'], named), undefined, { requests })).toBe('');
  });

  test.each([
    [['a', 'b'], 'cluster1'],
    [['moved'], 'west'],
  ])('is derived for %j as %s', (names, side) => {
    expect(applyDefaults(protectionGroups, group(names), { view: view({ requests }) }).spec.sourceCluster).toBe(side);
  });

  test('stays as it was written when a member is added after a failover', () => {
    expect(write(protectionGroups, group(['moved', 'native']), group(['moved'], 'east'), { requests })).toBe('');
  });

  test('may be split halfway through a failover, but then takes no new member', () => {
    const stored = group(['a', 'moved'], 'east');
    expect(recheck(protectionGroups, stored, view({ requests, groups: [stored] }))).toEqual([]);
    expect(write(protectionGroups, group(['a', 'moved', 'b']), stored, { requests })).toContain(
      'cannot span both sides',
    );
  });
});

describe('of duplicates that raced past admission', () => {
  const rival = (name: string, metadata: object) =>
    object(name, { sourceCluster: 'east', virtualMachine: vm('vm') }, metadata);
  const acting = (requests: any[]) =>
    requests
      .filter((one) => recheck(protectionRequests, one, view({ requests })).length === 0)
      .map(({ metadata }) => metadata.name);

  test('only the oldest passes, and then the lowest UID, in whatever order they are listed', () => {
    const later = { creationTimestamp: '2026-01-01T00:00:01Z' };
    const requests = [rival('a', later), rival('b', {}), rival('c', {}), rival('d', later)];
    const orders = fc.shuffledSubarray(requests, { minLength: requests.length });
    fc.assert(
      fc.property(orders, (order) => void expect(acting(order)).toEqual(['b'])),
      { seed: 1, numRuns: 30 },
    );
  });

  test('one that has begun is not unseated', () => {
    expect(acting([rival('a', {}), rival('b', { finalizers: [FINALIZERS.protection] })])).toEqual(['b']);
  });
});

test('an invalid object that got in while webhooks were off can still be relabelled, fixed and deleted', () => {
  const stored = object('zone', { clusters: [clusters[0], { ...clusters[1], replicationCIDR: 'none' }] });
  expect(describeErrors(recheck(protectionZones, stored, view()))).toContain('spec.clusters[1].replicationCIDR');
  expect(write(protectionZones, object('zone', stored.spec, { labels: { a: 'b' } }), stored)).toBe('');
  expect(write(protectionZones, zone, stored)).toBe('');
  expect(admit(protectionZones, { operation: 'DELETE', object: stored, stored, user: 'user' }, view()).errors).toEqual(
    [],
  );
});

test("reordering a zone's clusters changes nothing immutable", () => {
  expect(write(protectionZones, object('zone', { clusters: clusters.toReversed() }), zone)).toBe('');
});

test("a drill's ref namespace is required where no webhook has defaulted it", () => {
  const drill = object('drill', { protectionGroupRef: { name: 'group' } });
  const { errors } = admit(
    testFailovers,
    { operation: 'CREATE', object: drill, user: 'user' },
    view({ groups: [group(['a'])] }),
  );
  expect(describeErrors(errors)).toBe(
    'spec.protectionGroupRef.namespace: Required value: must be set explicitly: cannot be empty',
  );
});

test('defaults take anything that a user could send, and applying them twice changes nothing more', () => {
  const anything = fc.jsonValue({ maxDepth: 2 });
  const reference = fc.record({ name: anything, namespace: anything }, { requiredKeys: [] });
  const fields = {
    sourceCluster: anything,
    storageBackendMode: anything,
    protectionGroupRef: fc.oneof(anything, reference),
    virtualMachines: fc.oneof(anything, fc.array(reference)),
  };
  const specs = fc.oneof(anything, fc.record(fields, { requiredKeys: [] }));
  const settles = (kind: any, spec: any) => {
    const once = applyDefaults(kind, object('any', spec), { view: view() });
    expect(applyDefaults(kind, once, { view: view() })).toEqual(once);
  };
  fc.assert(fc.property(fc.constantFrom(...kindsServedOn('manager')), specs, settles), { seed: 1, numRuns: 1000 });
});

test.each([
  ['128Mi', 2 ** 27],
  ['+.125Gi', 2 ** 27],
  ['1.e3', 1000],
  ['1E', 1e18],
  ['1E3', 1000],
  ['500m', 0.5],
  ['1k', 1000],
  ...['1K', '1mi', '1MiB', '1 Mi', '1e', '1e3Mi', '0x10', '1,000', 'Infinity', ''].map((text) => [text, undefined]),
])('the quantity %j is %s, as in Kubernetes', (text, value) => {
  expect(parseQuantity(text as string)).toBe(value);
});

test.each([
  ['0', 0],
  ['1h1m1s', 3_661_000],
  ['1s1m', 61_000],
  ['.5s', 500],
  ['1.s', 1000],
  ['-1.5m', -90_000],
  ['1000µs', 1],
  ...['', '10', '1d', '1M', '1 s', '.s', '1m-1s', '1e3s', '2562048h'].map((text) => [text, undefined]),
])('the duration %j is %s ms, as in Go', (text, value) => {
  expect(parseDuration(text as string)).toBe(value);
});
