// After protection, any edits, any failovers and unprotection, the VM is what its user last asked for.
import { ANNOTATIONS } from '@site-recovery/api';
import fc from 'fast-check';
import { held, letGo } from './hold.ts';
import { unpinnedIdentity } from './identity.ts';
import { translationFrom } from './mappings.ts';
import { withoutMarks } from './marks.ts';
import { originalOf } from './original.ts';
import { frontendDisksOf, onFrontends, onPlainDisks } from './protection.ts';
import { standbyOf } from './standby.ts';
import { keepProtected } from './user-edits.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const EVICT = 'descheduler.alpha.kubernetes.io/evict';
const SPARE = 'descheduler.alpha.kubernetes.io/prefer-no-eviction';
const [MAC, UUID] = ['02:00:00:00:00:01', 'seen-uuid'];
const mappings = {
  storageClasses: [{ cluster1: 'gold', cluster2: 'silver' }],
  networks: [{ cluster1: 'shop/east', cluster2: 'west' }],
};

const json = (value) => JSON.parse(JSON.stringify(value));
const isFields = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const maybe = (...values) => fc.constantFrom(undefined, ...values);

const wishes = fc.record({
  policy: fc.constantFrom<object>(
    ...['Always', 'RerunOnFailure', 'Once', 'Manual', 'Halted'].map((runStrategy) => ({ runStrategy })),
    { running: true },
  ),
  evictionStrategy: maybe('None', 'LiveMigrate', 'LiveMigrateIfPossible'),
  root: fc.constantFrom('template', 'dataVolume', 'claim'),
  size: fc.constantFrom('1Gi', '2048Mi'),
  scratchFirst: fc.boolean(),
  hotpluggable: fc.tuple(maybe(true), maybe(true)),
  network: maybe('pod', 'east', 'shop/east'),
  mac: maybe(MAC, '02:00:00:00:00:99'),
  uuid: maybe(UUID, 'own-uuid'),
  instancetype: maybe('small', 'large'),
  labels: maybe({ team: 'shop' }, { 'app.kubernetes.io/instance': 'shop', 'app.kubernetes.io/managed-by': 'Helm' }),
  annotations: maybe({ [EVICT]: 'true' }, { [SPARE]: 'true' }, { note: 'kept' }),
});

function manifestOf(wish): any {
  const template = (name) => ({
    metadata: { name },
    spec: { storage: { storageClassName: 'gold', resources: { requests: { storage: wish.size } } } },
  });
  const templates = [...(wish.root === 'template' ? [template('root')] : []), template('scratch')];
  const [hotRoot, hotData] = wish.hotpluggable;
  const root =
    wish.root === 'claim'
      ? { persistentVolumeClaim: { claimName: 'root', hotpluggable: hotRoot } }
      : { dataVolume: { name: 'root', hotpluggable: hotRoot } };
  const source = wish.network === 'pod' ? { pod: {} } : { multus: { networkName: wish.network } };
  return json({
    metadata: { namespace: 'shop', name: 'db', labels: wish.labels },
    spec: {
      ...wish.policy,
      instancetype: wish.instancetype && { name: wish.instancetype },
      dataVolumeTemplates: wish.scratchFirst ? templates.reverse() : templates,
      template: {
        metadata: wish.annotations && { annotations: wish.annotations },
        spec: {
          evictionStrategy: wish.evictionStrategy,
          domain: {
            firmware: wish.uuid && { uuid: wish.uuid },
            devices: { interfaces: wish.network && [{ name: 'default', masquerade: {}, macAddress: wish.mac }] },
          },
          networks: wish.network && [{ name: 'default', ...source }],
          volumes: [
            { name: 'root', ...root },
            { name: 'data', persistentVolumeClaim: { claimName: 'data', hotpluggable: hotData } },
            { name: 'scratch', dataVolume: { name: 'scratch' } },
          ],
        },
      },
    },
  });
}

/** What applying does to a custom resource: lists are replaced whole, and what the last manifest had is removed. */
function merged(live, last, next) {
  const result = { ...live };
  for (const key of Object.keys({ ...last, ...next })) {
    const isMap = isFields(next?.[key] ?? last?.[key]) && isFields(live?.[key]);
    result[key] = isMap ? merged(live[key], last?.[key], next?.[key]) : next?.[key];
    if (isMap && next?.[key] === undefined && Object.keys(result[key]).length === 0) delete result[key];
  }
  return json(result);
}

const fieldsOf = (value) =>
  isFields(value) ? Object.fromEntries(Object.entries(value).map(([key, one]) => [`f:${key}`, fieldsOf(one)])) : {};

const WRITERS = {
  replace: (live, _last, next) => ({ ...json(next), status: live.status }),
  clientSide(live, last, next) {
    const result = merged(live, last, next);
    result.metadata.annotations[LAST_APPLIED] = JSON.stringify(next);
    return result;
  },
  serverSide(live, last, next) {
    const result = merged(live, last, next);
    result.metadata.managedFields = [{ operation: 'Apply', fieldsV1: fieldsOf(next) }];
    return result;
  },
};

/** KubeVirt's part: it records the revision in the status, and refuses a new instancetype under an old revision. */
function store(vm, before?) {
  const [matcher, old] = [vm.spec.instancetype, before?.spec.instancetype];
  if (old?.revisionName && matcher?.revisionName === old.revisionName) expect(matcher.name).toBe(old.name);
  const known = before?.status?.instancetypeRef;
  const name = matcher?.revisionName ?? (known?.name === matcher?.name ? known?.controllerRevisionRef.name : undefined);
  const instancetypeRef = matcher && {
    name: matcher.name,
    controllerRevisionRef: { name: name ?? `${matcher.name}-1` },
  };
  return json({ ...vm, metadata: { ...vm.metadata, managedFields: undefined }, status: { instancetypeRef } });
}

function instanceOf({ spec: { template } }): any {
  const { devices, firmware } = template.spec.domain;
  const interfaces = devices.interfaces ?? [{ name: 'default', masquerade: {}, model: 'virtio' }];
  return {
    spec: {
      domain: { firmware: { uuid: firmware?.uuid ?? UUID }, devices: { interfaces } },
      networks: template.spec.networks ?? [{ name: 'default', pod: {} }],
    },
    status: { interfaces: interfaces.map(({ name, macAddress }) => ({ name, mac: macAddress ?? MAC })) },
  };
}

class Zone {
  site: 'cluster1' | 'cluster2' = 'cluster1';
  active;
  standby;

  constructor(manifest) {
    const vm = store(manifest);
    this.active = store(
      letGo(onFrontends(held(vm, 'Restart'), ['root', 'data'], unpinnedIdentity(vm, instanceOf(vm)))),
      vm,
    );
    this.settle();
  }

  settle() {
    const { active } = this;
    this.active = store(
      onFrontends(active, frontendDisksOf(active), unpinnedIdentity(active, instanceOf(active))),
      active,
    );
    this.standby = store(standbyOf(this.active, translationFrom(this.site, mappings), this.standby), this.standby);
  }

  write(incoming) {
    this.active = store(keepProtected(incoming, this.active), this.active);
    this.settle();
  }

  failOver() {
    [this.active, this.standby] = [letGo(this.standby), held(this.active, 'Standby')];
    this.site = this.site === 'cluster1' ? 'cluster2' : 'cluster1';
    this.settle();
  }

  unprotected() {
    const vm = json(withoutMarks(onPlainDisks(letGo(held(this.active, 'Restart')))));
    delete vm.metadata.annotations?.[LAST_APPLIED];
    if (Object.keys(vm.metadata.annotations ?? {}).length === 0) delete vm.metadata.annotations;
    delete vm.status;
    return vm;
  }
}

const onSecondSite = (manifest) =>
  JSON.parse(
    JSON.stringify(manifest)
      .replaceAll('"gold"', '"silver"')
      .replace(/"(shop\/)?east"/, '"west"'),
  );

const change = fc.oneof(
  fc.constant({ kind: 'failover' }),
  fc.record({ kind: fc.constant('manifest'), wish: wishes }),
  fc.record({ kind: fc.constant('patch'), evictionStrategy: maybe('LiveMigrate', 'External') }),
  fc.record({ kind: fc.constant('resize'), instancetype: fc.constantFrom('small', 'large') }),
);

test.each(Object.keys(WRITERS))('the VM ends as its user last asked, who writes it by %s', (writer) => {
  const property = fc.property(wishes, fc.array(change, { maxLength: 6 }), (first, changes: any[]) => {
    let wish: any = first;
    const zone = new Zone(manifestOf(wish));
    for (const { kind, ...change } of changes) {
      const last = manifestOf(wish);
      const edited = json(zone.active);
      if (kind === 'failover') zone.failOver();
      // The second site learns what to call a network from the VM on the first, and so cannot be given a new one.
      if (kind === 'manifest')
        wish = { ...change.wish, ...(zone.site === 'cluster2' && { network: wish.network, root: wish.root }) };
      else wish = { ...wish, ...change };
      if (kind === 'manifest') zone.write(WRITERS[writer](zone.active, last, manifestOf(wish)));
      if (kind === 'patch') edited.spec.template.spec.evictionStrategy = change.evictionStrategy;
      if (kind === 'resize') edited.spec.instancetype = { ...edited.spec.instancetype, name: change.instancetype };
      if (kind === 'patch' || kind === 'resize') zone.write(json(edited));

      const { metadata, spec } = zone.active.spec.template;
      expect([frontendDisksOf(zone.active), spec.evictionStrategy]).toEqual([['root', 'data'], 'None']);
      expect([EVICT in metadata.annotations, SPARE in metadata.annotations]).toEqual([false, true]);
      expect(spec.volumes.slice(0, 2).every(({ persistentVolumeClaim }) => persistentVolumeClaim.hotpluggable)).toBe(
        false,
      );
      expect(zone.standby.spec.template.spec.domain).toEqual(spec.domain);
      expect(spec.domain.devices.interfaces[0].macAddress).toBeDefined();
    }
    const manifest = manifestOf(wish);
    expect(zone.unprotected()).toEqual(zone.site === 'cluster1' ? manifest : onSecondSite(manifest));
  });
  fc.assert(property, { seed: 1, numRuns: 400 });
});

test.each(Object.keys(WRITERS))('writing the same manifest by %s changes neither twin', (writer) => {
  const property = fc.property(wishes, fc.boolean(), (wish, hasFailedOver) => {
    const manifest = manifestOf(wish);
    const zone = new Zone(manifest);
    if (hasFailedOver) zone.failOver();
    zone.settle();
    for (const vm of [zone.active, zone.standby]) {
      const written = json(keepProtected(WRITERS[writer](vm, manifest, manifest), vm));
      expect([written.spec, originalOf(written)]).toEqual([vm.spec, originalOf(vm)]);
    }
  });
  fc.assert(property, { seed: 1 });
});

test('a copy that the first release made and moved gives up the revision that it was given', () => {
  const zone = new Zone(manifestOf({ ...fc.sample(wishes, { seed: 1, numRuns: 1 })[0], instancetype: 'small' }));
  const { addedRevisions, ...released } = originalOf(zone.standby);
  expect([addedRevisions, zone.standby.spec.instancetype.revisionName]).toEqual([['instancetype'], 'small-1']);
  zone.standby.metadata.annotations[ANNOTATIONS.original] = JSON.stringify(released);
  zone.failOver();
  expect([zone.active.spec.instancetype, zone.standby.spec.instancetype]).toEqual([
    { name: 'small' },
    { name: 'small' },
  ]);
});
