import { frontendClaimName, LABELS } from '@site-recovery/api';
import fc from 'fast-check';
import { dependenciesOf } from './dependencies.ts';
import { held, holdOf, letGo, wantsToRun } from './hold.ts';
import { defaultFirmwareUuid, unpinnedIdentity } from './identity.ts';
import { translationFrom } from './mappings.ts';
import { withoutMarks } from './marks.ts';
import { originalOf } from './original.ts';
import { frontendDisksOf, onFrontends, onPlainDisks, plainDisksOf } from './protection.ts';
import { standbyOf } from './standby.ts';
import { keepProtected } from './user-edits.ts';
import { sampleVm } from './vm.fixture.ts';

const identity = { uuid: 'u', serial: 's', macs: { lan: '02:00:00:00:00:01' } };
const protectedVm = () => letGo(onFrontends(held(sampleVm(), 'Restart'), ['root', 'data'], identity));
const stored = (vm) => JSON.parse(JSON.stringify(vm));

test('a protected VM uses its frontends, and keeps no template that KubeVirt would refuse', () => {
  const { spec } = protectedVm();
  expect(spec.dataVolumeTemplates).toBeUndefined();
  expect(spec.template.spec.evictionStrategy).toBe('None');
  expect(spec.template.spec.volumes[1].persistentVolumeClaim).toEqual({
    claimName: frontendClaimName('db', 'data'),
    hotpluggable: true,
  });
  expect(plainDisksOf(protectedVm())).toEqual(plainDisksOf(sampleVm()));
});

test('whatever disks were replicated in turn, and under whatever run policy, the VM comes back as it was', () => {
  const policies = fc.constantFrom(
    { runStrategy: 'Always' },
    { runStrategy: 'Manual' },
    { running: true },
    { running: false },
  );
  const turns = fc.array(fc.subarray(['root', 'data']), { minLength: 1, maxLength: 4 });
  const property = fc.property(policies, turns, (policy, selections) => {
    const original = sampleVm();
    original.spec = stored({ ...original.spec, runStrategy: undefined, ...policy });
    let vm = original;
    for (const disks of selections) {
      vm = stored(letGo(onFrontends(held(vm, 'Restart'), disks, identity)));
      expect(frontendDisksOf(vm)).toEqual(disks);
    }
    expect(stored(withoutMarks(onPlainDisks(vm)))).toEqual(original);
  });
  fc.assert(property, { seed: 1 });
});

test('the original manifest changes nothing, on the active VM or on the standby', () => {
  for (const vm of [protectedVm(), held(protectedVm(), 'Standby')])
    expect(stored(keepProtected(sampleVm(), vm))).toEqual(stored(vm));
});

test('a start during the restart is kept for afterwards, and one on a standby is not', () => {
  const halted = sampleVm();
  halted.spec.runStrategy = 'Halted';
  const afterStart = (purpose) => keepProtected(sampleVm(), held(halted, purpose));
  expect(afterStart('Restart').spec.runStrategy).toBe('Halted');
  expect([wantsToRun(afterStart('Restart')), wantsToRun(afterStart('Standby'))]).toEqual([true, false]);
});

test.each([
  ['RerunOnFailure', { runStrategy: 'RerunOnFailure' }, false],
  ['RerunOnFailure', { runStrategy: 'Halted' }, true],
  ['RerunOnFailure', { runStrategy: 'RerunOnFailure', stateChangeRequests: [{ action: 'Start' }] }, true],
  ['RerunOnFailure', { runStrategy: 'RerunOnFailure', printableStatus: 'CrashLoopBackOff' }, true],
  ['RerunOnFailure', { runStrategy: 'RerunOnFailure', created: true }, true],
  ['Once', { created: true }, false],
  ['Once', {}, true],
  ['Always', { runStrategy: 'Always' }, true],
] as const)('whether a stopped %s VM with status %j is to run again is %s', (runStrategy, status: any, runs) => {
  const vm = sampleVm();
  vm.spec.runStrategy = runStrategy;
  vm.status = { printableStatus: 'Stopped', ...status };
  const [restarting, standby] = [held(vm, 'Restart'), held(vm, 'Standby')];
  expect([restarting.spec.runStrategy, standby.spec.runStrategy]).toEqual([runs ? 'Halted' : runStrategy, 'Halted']);
  expect(letGo(restarting).spec.runStrategy).toBe(runStrategy);
  expect(letGo(standby).spec.runStrategy).toBe(runs ? runStrategy : 'Halted');
});

test('identity that only the instance shows is pinned, and a value of the user wins', () => {
  const vmi: any = {
    spec: { domain: { firmware: { uuid: 'seen' } } },
    status: { interfaces: [{ name: 'lan', mac: 'aa' }] },
  };
  expect(unpinnedIdentity(sampleVm(), vmi)).toEqual({ uuid: 'seen', macs: { lan: 'aa' } });
  expect(unpinnedIdentity(protectedVm(), vmi)).toEqual({});
  expect(defaultFirmwareUuid('db')).toBe('afbfbee4-e771-559c-b6d5-41f26cb027a0');
});

test('a replace keeps the identity that the cluster gave the VM at its creation', () => {
  const created: any = sampleVm();
  const { domain } = created.spec.template.spec;
  domain.firmware = { uuid: 'given', serial: 'too' };
  domain.devices.interfaces[0].macAddress = '02:00:00:00:00:09';
  const before = stored(onFrontends(created, ['root', 'data']));
  expect(stored(keepProtected(sampleVm(), before)).spec).toEqual(before.spec);
});

test("a standby is halted, has the other site's names, and carries no tracking marks", () => {
  const active = protectedVm();
  active.metadata.labels['app.kubernetes.io/instance'] = 'shop';
  active.metadata.managedFields = [{ manager: 'argocd-controller' }];
  active.spec.instancetype = { name: 'small' };
  active.status = { instancetypeRef: { name: 'small', controllerRevisionRef: { name: 'db-small-1' } } };
  const mappings = {
    storageClasses: [{ cluster1: 'gold', cluster2: 'silver' }],
    networks: [{ cluster1: 'shop/vlan10', cluster2: 'vlan20' }],
  };
  const standby = standbyOf(active, translationFrom('cluster1', mappings));

  expect([standby.spec.runStrategy, holdOf(standby).runStrategy]).toEqual(['Halted', 'Always']);
  expect(standby.spec.template.spec.networks[0].multus.networkName).toBe('vlan20');
  expect(originalOf(standby).dataVolumeTemplates[0].spec.storage.storageClassName).toBe('silver');
  expect(Object.keys(standby.metadata.labels).sort()).toEqual([LABELS.copy, LABELS.protected, LABELS.role, 'team']);
  expect(dependenciesOf(standby).map(({ name }) => name)).toEqual(['db-init', 'db-small-1']);
  expect(stored(standbyOf(active, translationFrom('cluster1', mappings), standby))).toEqual(stored(standby));
});
