import { ANNOTATIONS, frontendClaimName, LABELS } from '@site-recovery/api';
import { describeErrors } from '@site-recovery/rules';
import { deferredEditWarnings, deletionErrors, labelErrors, newDiskErrors, startErrors } from './decisions.ts';

const claim = (name: string, claimName: string) => ({ name, persistentVolumeClaim: { claimName } });
const root = claim('root', frontendClaimName('vm', 'root'));
const labelled = (role: string): any => ({ name: 'vm', labels: { [LABELS.protected]: 'id', [LABELS.role]: role } });
const vm = (volumes: object[], devices = {}, role = 'active'): any => ({
  metadata: labelled(role),
  spec: { template: { spec: { volumes, domain: { devices } } } },
});
const resource = (spec = {}): any => ({
  metadata: { name: 'vm' },
  spec: { request: { namespace: 'dr', name: 'shop-vm' }, site: 'cluster1', volumes: [{ disk: 'root' }], ...spec },
});

const adding = (incoming: any, disks: object[] = []) =>
  describeErrors(newDiskErrors(incoming, vm([root]), resource({ disks })));

test.each([
  claim('data', 'data'),
  { name: 'data', dataVolume: { name: 'data' } },
  { name: 'data', hostDisk: { path: '/data.img' } },
])('a new disk %j must be listed first', (volume) => {
  expect(adding(vm([root, volume]))).toContain('disk "data" would not be replicated');
  expect(adding(vm([root, volume]), [{ name: 'data', policy: 'Exclude' }])).toBe('');
});

test('a replicated disk cannot be pointed at another claim, although it is listed', () => {
  expect(adding(vm([claim('root', 'other')]), [{ name: 'root' }])).toContain('add it under a new name');
});

test('a persistent TPM counts as a disk', () => {
  const withTpm = vm([root], { tpm: { persistent: true } });
  expect(adding(withTpm)).toContain('"persistent-state-for-this-vm" would not be replicated');
  expect(adding(withTpm, [{ name: 'persistent-state-for-this-vm' }])).toBe('');
});

test('once the DRBDResource is gone, what still has our labels can be unlabelled and deleted', () => {
  expect(labelErrors({ name: 'vm' }, labelled('active'), undefined)).toEqual([]);
  expect(deletionErrors('VM', undefined)).toEqual([]);
  expect(labelErrors(labelled('active'), labelled('standby'), undefined)).toHaveLength(1);
});

test.each([
  ['active', 'cluster1', ''],
  ['active', 'cluster2', 'a FailoverRequest moves it here'],
  ['standby', 'cluster1', 'Site Recovery is holding it halted'],
])('starting a VM labelled %s, which the record puts on %s, gives %j', (role, active, advice) => {
  const errors = startErrors(
    { metadata: labelled('active') } as any,
    vm([root], {}, role),
    resource({ record: { active } }),
  );
  expect(errors.map(({ detail }) => detail)).toEqual(advice ? [expect.stringContaining(advice)] : []);
});

test('an edit of evictionStrategy is told when it takes effect, and other edits are not', () => {
  const asking = (evictionStrategy?: string): any => ({
    metadata: { ...labelled('active'), annotations: { [ANNOTATIONS.original]: JSON.stringify({ evictionStrategy }) } },
  });
  expect(deferredEditWarnings(asking('External'), asking())).toEqual([expect.stringContaining('becomes External')]);
  expect(deferredEditWarnings(asking('External'), asking('External'))).toEqual([]);
});
