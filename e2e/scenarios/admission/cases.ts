// Every rule, with a write that breaks it and the nearest one that does not.
import { MAX_GROUP_SIZE, MAX_HOOK_JOBS, MAX_TIERS } from '@site-recovery/api';
import { ZONE_NAME, ZONE_NAMESPACE, type Manifest } from '../../harness/standalone.ts';
import {
  clusters,
  drill,
  failover,
  group,
  groupStatus,
  hook,
  members,
  ofGroup,
  request,
  rpoEvent,
  vm,
  zone,
  type Fields,
} from './objects.ts';

export type Write = { byStranger?: boolean } & (
  | { verb: 'create'; object: Manifest }
  | { verb: 'patch'; object: Manifest; patch: Fields }
  | { verb: 'delete'; object: Manifest }
);

export interface RuleCase {
  rule: string;
  refused: Write;
  accepted: Write;
  /** Absent where the schema refuses first. */
  field?: string;
  says: string;
}

type Make = (spec?: Fields, metadata?: Fields) => Manifest;

const create = (object: Manifest): Write => ({ verb: 'create', object });
const stored = (make: Make, name: string): Manifest => make({}, { name, namespace: ZONE_NAMESPACE });
const patch = (make: Make, name: string, changes: Fields): Write => ({
  verb: 'patch',
  object: stored(make, name),
  patch: changes,
});
const edit = (make: Make, name: string, spec: Fields): Write => patch(make, name, { spec });
const remove = (make: Make, name: string): Write => ({ verb: 'delete', object: stored(make, name) });
const byStranger = (write: Write): Write => ({ ...write, byStranger: true });

const rule = (name: string, refused: Write, accepted: Write, field: string | undefined, says: string): RuleCase => ({
  rule: `${refused.object.kind} admission refuses ${name}`,
  refused,
  accepted,
  field,
  says,
});

/** For a rule about creating. `vary` makes a spec of the bad value and of the good one. */
const onCreate =
  (make: Make) =>
  <T>(
    name: string,
    vary: (value: T) => Fields,
    [bad, good]: [T, T],
    field: string | undefined,
    says: string,
  ): RuleCase =>
    rule(name, create(make(vary(bad))), create(make(vary(good))), field, says);

const as =
  (field: string) =>
  (value: unknown): Fields => ({ [field]: value });
const times = <T>(length: number, make: (index: number) => T): T[] => Array.from({ length }, (_, index) => make(index));

const NO_NAMESPACE = 'Required value: must be set explicitly: cannot be empty';
const REF = 'spec.protectionGroupRef';

function zoneCases(): RuleCase[] {
  const creating = onCreate(zone);
  const second =
    (field: string) =>
    (value: unknown): Fields => ({ clusters: clusters({ [field]: value }) });
  const secret = second('kubeconfigSecretRef');
  const named = { name: 'west', key: 'config' };
  const labCluster = (id: string, changes: Fields = {}): Fields => ({
    name: id,
    clusterID: id,
    kubeconfigSecretRef: named,
    ...changes,
  });
  const editClusters = (first: Fields, other: Fields = {}): Write =>
    edit(zone, ZONE_NAME, { clusters: [labCluster('cluster1', first), labCluster('cluster2', other)] });
  const mutable = editClusters({ distributionName: 'RHEL-CoreOS-10', replicationCIDR: '10.0.0.0/8' });
  const at = 'spec.clusters[1]';
  return [
    creating(
      'Linstor',
      as('storageBackendMode'),
      ['Linstor', 'DRBD'],
      'spec.storageBackendMode',
      'Linstor backend is not supported yet; use DRBD',
    ),
    creating(
      'an empty Secret name',
      secret,
      [{ ...named, name: '' }, named],
      `${at}.kubeconfigSecretRef.name`,
      "must name the Secret holding this cluster's kubeconfig",
    ),
    creating(
      'an empty key',
      secret,
      [{ name: 'west' }, named],
      `${at}.kubeconfigSecretRef.key`,
      'must name the key in the Secret that holds the kubeconfig',
    ),
    creating('one slot twice', second('clusterID'), ['cluster1', 'cluster2'], `${at}.clusterID`, 'Duplicate value'),
    creating('one name twice', second('name'), ['east', 'East'], `${at}.name`, 'Duplicate value'),
    creating(
      "a name that is the other's slot",
      second('name'),
      ['cluster1', 'cluster2'],
      `${at}.name`,
      "must not be the other cluster's clusterID",
    ),
    creating(
      'a malformed network',
      second('replicationCIDR'),
      ['10.0.0.0/33', 'fd00::/64'],
      `${at}.replicationCIDR`,
      'CIDR notation',
    ),
    creating(
      'ports that descend',
      (last) => second('portRange')({ first: 7000, last }),
      [6999, 7000],
      `${at}.portRange.last`,
      'must not be below first',
    ),
    rule(
      'a second zone',
      create(zone({}, { namespace: ZONE_NAMESPACE })),
      create(zone()),
      'metadata.namespace',
      `"${ZONE_NAME}" is already there`,
    ),
    rule(
      'changing the mode',
      edit(zone, ZONE_NAME, { storageBackendMode: 'Linstor' }),
      edit(zone, ZONE_NAME, { displayName: 'New' }),
      'spec.storageBackendMode',
      'field is immutable',
    ),
    rule('renaming a cluster', editClusters({ name: 'east' }), mutable, 'spec.clusters[0].name', 'field is immutable'),
    rule(
      'swapping the slots',
      editClusters({ clusterID: 'cluster2' }, { clusterID: 'cluster1' }),
      mutable,
      `${at}.clusterID`,
      'field is immutable',
    ),
    rule(
      'deleting it while VMs are protected',
      remove(zone, ZONE_NAME),
      { verb: 'delete', object: zone({}, { namespace: 'dr-other', name: 'other' }) },
      'metadata.name',
      'still protects VMs',
    ),
  ];
}

function requestCases(): RuleCase[] {
  const creating = onCreate(request);
  const config =
    (field: string) =>
    (value: unknown): Fields => ({ replicationConfig: { [field]: value } });
  const at = 'spec.replicationConfig';
  const sizes: [unknown, unknown][] = [
    ['127Mi', '128Mi'],
    ['128M', '135M'],
    ['0.124Gi', '0.125Gi'],
    [134217727, 134217728],
    ['1e8', '2e8'],
    ['200m', '131072Ki'],
  ];
  const mutable = edit(request, 'calm', { restartPolicy: 'Manual' });
  const inFlight = {
    unseen: 'FailoverRequest "no-status-yet"',
    pending: 'FailoverRequest "waits"',
    moving: 'FailoverRequest "runs"',
    drilling: 'TestFailover "boots"',
  };
  return [
    creating(
      'no VM namespace',
      as('virtualMachine'),
      [{ name: 'new' }, vm('new')],
      'spec.virtualMachine.namespace',
      'Required value: must be set explicitly',
    ),
    creating(
      'protocol A',
      config('replicationProtocol'),
      ['A', 'C'],
      `${at}.replicationProtocol`,
      'Invalid value: "A": ReplicationProtocolA is not supported yet',
    ),
    creating(
      'an rpo with protocol C',
      config('rpo'),
      [30, 0],
      `${at}.rpo`,
      'rpo must be 0 when spec.replicationConfig.replicationProtocol is C',
    ),
    ...sizes.map((pair) =>
      creating(
        `metadata of ${String(pair[0])}`,
        (size) => config('drbdMetadataConfig')({ size }),
        pair,
        `${at}.drbdMetadataConfig.size`,
        'size must be at least 128Mi',
      ),
    ),
    creating(
      'a second request for a VM',
      as('virtualMachine'),
      [vm('on-1'), { namespace: 'other', name: 'on-1' }],
      'spec.virtualMachine',
      'Duplicate value: "shop/on-1": ProtectionRequest "on-1"',
    ),
    creating(
      'an unknown cluster',
      as('sourceCluster'),
      ['north', 'cluster2'],
      'spec.sourceCluster',
      'is not a cluster of ProtectionZone',
    ),
    creating(
      'a disk listed twice',
      (name) => ({ disks: [{ name: 'root' }, { name }] }),
      ['root', 'data'],
      'spec.disks[1].name',
      'Duplicate value',
    ),
    rule(
      'changing the cluster',
      edit(request, 'calm', { sourceCluster: 'cluster2' }),
      mutable,
      'spec.sourceCluster',
      'field is immutable',
    ),
    rule(
      'changing the VM',
      edit(request, 'calm', { virtualMachine: vm('new') }),
      mutable,
      'spec.virtualMachine',
      'field is immutable',
    ),
    ...Object.entries(inFlight).map(([name, operation]) =>
      rule(
        `deleting it under ${operation}`,
        remove(request, name),
        remove(request, 'calm'),
        'metadata.name',
        operation,
      ),
    ),
  ];
}

function groupCases(): RuleCase[] {
  const creating = onCreate(group);
  const at = 'spec.sourceCluster';
  const disagrees = "disagrees with the source cluster recorded on the members' ProtectionRequests";
  const fleet = (size: number, more: (index: number) => Fields = () => ({})): Fields => ({
    virtualMachines: times(size, (index) => ({ ...vm(`vm-${index}`), ...more(index) })),
  });
  const hooked = (size: number): Fields => ({
    ...fleet(size, (index) => ({ namespace: `ns-${index}` })),
    hooks: [{ hookRef: { name: 'notify' } }],
  });
  return [
    creating(
      'a cluster that disagrees',
      (sourceCluster) => ({ ...members('on-1'), sourceCluster }),
      ['cluster2', 'cluster1'],
      at,
      disagrees,
    ),
    creating(
      'the side that members have left, unless their requests name it',
      (names) => members(...names),
      [['moved', 'on-2'], ['moved']],
      at,
      disagrees,
    ),
    creating(
      'members on both sides',
      (name) => ({ ...members('on-2', name), sourceCluster: undefined }),
      ['on-1', 'moved'],
      at,
      'cannot span both sides',
    ),
    creating(
      'no cluster and no Protected member',
      (sourceCluster) => ({ ...members('syncing'), sourceCluster }),
      [undefined, 'cluster1'],
      at,
      'Required value: no member VM is backed by a Protected ProtectionRequest',
    ),
    creating(
      'a hook for a stranger',
      (name) => ({ hooks: [{ vms: [vm('loose'), vm(name)] }] }),
      ['stranger', 'loose'],
      'spec.hooks[0].vms[1]',
      'is not a member',
    ),
    creating(
      'a VM listed twice',
      (name) => members('loose', name),
      ['loose', 'on-1'],
      'spec.virtualMachines[1]',
      'Duplicate value',
    ),
    creating(
      "another group's VM",
      (name) => members(name),
      ['calm', 'on-1'],
      'spec.virtualMachines[0]',
      'is already in ProtectionGroup "calm"',
    ),
    creating(
      'too many members',
      fleet,
      [MAX_GROUP_SIZE + 1, MAX_GROUP_SIZE],
      'spec.virtualMachines',
      `must have at most ${MAX_GROUP_SIZE} items`,
    ),
    creating(
      'too many tiers',
      (size) => fleet(size, (bootOrder) => ({ bootOrder })),
      [MAX_TIERS + 1, MAX_TIERS],
      'spec.virtualMachines',
      `the most is ${MAX_TIERS}`,
    ),
    creating(
      'too many hook Jobs',
      hooked,
      [MAX_HOOK_JOBS + 1, MAX_HOOK_JOBS],
      'spec.hooks',
      `the most is ${MAX_HOOK_JOBS}`,
    ),
    creating('a timeout without units', as('tierTimeout'), ['90', '90s'], 'spec.tierTimeout', 'must be a duration'),
    rule(
      'adding a member from the other side',
      edit(group, 'calm', members('calm', 'on-2')),
      edit(group, 'calm', members('calm', 'on-1')),
      at,
      'cannot span both sides',
    ),
  ];
}

const referenceCases = (make: Make): RuleCase[] => [
  onCreate(make)('no such group', ofGroup, ['missing', 'calm'], REF, 'not found'),
  onCreate(make)(
    "another zone's namespace",
    (namespace) => ofGroup('calm', namespace),
    ['dr-other', ZONE_NAMESPACE],
    REF,
    'not found',
  ),
];

function drillCases(): RuleCase[] {
  const creating = onCreate(drill);
  const probe = (fields: Fields): Fields => ({
    verification: {
      reachability: [
        { type: 'tcp', port: 22 },
        { type: 'tcp', port: 80, ...fields },
      ],
    },
  });
  const at = 'spec.verification.reachability[1]';
  const timeouts: [string, string][] = [
    ['11m', '10m'],
    ['600001ms', '600s'],
    ['9m61s', '9m60s'],
    ['0.17h', '0.16h'],
  ];
  return [
    ...referenceCases(drill),
    creating(
      'another cleanupPolicy',
      as('cleanupPolicy'),
      ['Never', 'Manual'],
      undefined,
      'spec.cleanupPolicy: Unsupported value: "Never"',
    ),
    ...Object.entries({ unseen: 'no-status-yet', pending: 'waits', moving: 'runs' }).map(([name, operation]) =>
      creating(
        `a drill during failover ${operation}`,
        ofGroup,
        [name, 'drilling'],
        REF,
        `FailoverRequest "${operation}"`,
      ),
    ),
    ...Object.entries({ endpoint: '/', expectedStatus: 200 }).map(([field, value]) =>
      creating(
        `${field} on tcp`,
        (type) => probe({ type, [field]: value }),
        ['tcp', 'http'],
        `${at}.${field}`,
        'must not be provided for tcp reachability probes',
      ),
    ),
    ...timeouts.map((pair) =>
      creating(
        `a timeout of ${pair[0]}`,
        (timeout) => probe({ timeout }),
        pair,
        `${at}.timeout`,
        'probe timeout must not exceed 10m',
      ),
    ),
    creating(
      'a probe of a stranger',
      (vmName) => probe({ vmName }),
      ['on-1', 'calm'],
      `${at}.vmName`,
      'is not a virtualMachine of ProtectionGroup',
    ),
    rule(
      'changing the group',
      edit(drill, 'done', ofGroup('drilling')),
      edit(drill, 'done', { cleanupPolicy: 'Manual' }),
      REF,
      'field is immutable',
    ),
  ];
}

const RELABEL = { metadata: { labels: { team: 'shop' } } };

const failoverAndHookCases = (): RuleCase[] => [
  ...referenceCases(failover),
  onCreate(failover)(
    'an unknown target',
    as('targetCluster'),
    ['north', 'cluster1'],
    'spec.targetCluster',
    'is not a cluster of ProtectionZone',
  ),
  rule(
    'changing the spec',
    edit(failover, 'runs', { mode: 'unplanned' }),
    patch(failover, 'runs', RELABEL),
    'spec.mode',
    'field is immutable',
  ),
  onCreate(hook)('no image', as('image'), ['', 'hook'], 'spec.image', 'Required value'),
  onCreate(hook)('no time to run', as('timeout'), ['0s', '1m30s'], 'spec.timeout', 'must be longer than 0s'),
];

function monitorCases(): RuleCase[] {
  const name = 'calm-replication';
  const mutable = edit(groupStatus, name, { pollingIntervalSeconds: 60 });
  const finalize = patch(rpoEvent, 'lost', { metadata: { finalizers: ['example.com/keep'] } });
  const immutable = 'RPOEvent is immutable; updates are not permitted';
  return [
    ...[rpoEvent, groupStatus].flatMap((make) => [
      onCreate(make)(
        'no ref namespace',
        (namespace) => ofGroup('calm', namespace),
        [undefined, ZONE_NAMESPACE],
        `${REF}.namespace`,
        NO_NAMESPACE,
      ),
      onCreate(make)('no such group', (wanted) => ofGroup(wanted, 'shop'), ['missing', 'calm'], REF, 'not found'),
    ]),
    rule('changing the spec', edit(rpoEvent, 'lost', { message: 'never happened' }), finalize, 'spec', immutable),
    rule('changing a label', patch(rpoEvent, 'lost', RELABEL), finalize, 'spec', immutable),
    rule(
      'changing the ref',
      edit(groupStatus, name, ofGroup('moving')),
      mutable,
      REF,
      'protectionGroupRef is immutable once set',
    ),
    rule(
      'changing the protocol',
      edit(groupStatus, name, { replicationProtocol: 'A' }),
      mutable,
      'spec.replicationProtocol',
      'replicationProtocol is immutable once set',
    ),
    ...(
      [
        [4, 5],
        [301, 300],
      ] as [number, number][]
    ).map((pair) =>
      onCreate(groupStatus)(
        `an interval of ${pair[0]}`,
        as('pollingIntervalSeconds'),
        pair,
        undefined,
        'spec.pollingIntervalSeconds: Invalid value',
      ),
    ),
  ];
}

const onlyByTheMonitor = (name: string, write: Write, says: string): RuleCase =>
  rule(`${name} by another user`, byStranger(write), write, 'metadata.name', says);

const ONLY_THE_MONITOR = 'only service account replication-monitor may manage ReplicationGroupStatus objects';

/** These hold only while monitorServiceAccountName is set. */
export const MONITOR_ACCOUNT_CASES = [
  onlyByTheMonitor('a create', create(rpoEvent()), 'only the replication-monitor service account may create RPOEvents'),
  onlyByTheMonitor(
    'a delete',
    remove(rpoEvent, 'lost'),
    'only the replication-monitor service account may delete RPOEvents',
  ),
  onlyByTheMonitor('a create', create(groupStatus()), ONLY_THE_MONITOR),
  onlyByTheMonitor('a new label', patch(groupStatus, 'calm-replication', RELABEL), ONLY_THE_MONITOR),
  onlyByTheMonitor('a delete', remove(groupStatus, 'calm-replication'), ONLY_THE_MONITOR),
];

export const RULE_CASES = [zoneCases, requestCases, groupCases, drillCases, failoverAndHookCases, monitorCases].flatMap(
  (cases) => cases(),
);
