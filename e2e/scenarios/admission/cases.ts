// Every rule, with a write that breaks it and the nearest one that does not.
import { ZONE_NAMESPACE } from '../../harness/standalone.ts';
import { formatCases } from './format-cases.ts';
import { drill, failover, groupStatus, hook, ofGroup, rpoEvent, type Fields } from './objects.ts';
import { groupCases, requestCases, zoneCases } from './protection-cases.ts';
import {
  as,
  byStranger,
  create,
  edit,
  onCreate,
  patch,
  remove,
  rule,
  type Make,
  type RuleCase,
  type Write,
} from './writes.ts';

const NO_NAMESPACE = 'Required value: must be set explicitly: cannot be empty';
const REF = 'spec.protectionGroupRef';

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

export const RULE_CASES = [
  zoneCases,
  requestCases,
  groupCases,
  drillCases,
  failoverAndHookCases,
  monitorCases,
  formatCases,
].flatMap((cases) => cases());
