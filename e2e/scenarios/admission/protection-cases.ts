import { MAX_GROUP_SIZE, MAX_HOOK_JOBS, MAX_TIERS } from '@site-recovery/api';
import { ZONE_NAME, ZONE_NAMESPACE } from '../../harness/standalone.ts';
import { clusters, group, members, request, vm, zone, type Fields } from './objects.ts';
import { as, create, edit, onCreate, remove, rule, times, type RuleCase, type Write } from './writes.ts';

export function zoneCases(): RuleCase[] {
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

export function requestCases(): RuleCase[] {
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

export function groupCases(): RuleCase[] {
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
